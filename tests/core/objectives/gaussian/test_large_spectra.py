"""The bounds for large maps against the exact spectral bound, which none of them may be below."""

import numpy as np
import pytest

from csdsl.core.linalg.covariance import Dense
from csdsl.core.objectives.gaussian.partial_spectrum import partial_spectrum
from csdsl.core.objectives.gaussian.sampled_spectrum import sampled_spectrum
from csdsl.core.problem import Effort
from tests.support.gaussian import kernel

SIZE = 700
TARGETS = np.arange(SIZE)
DEMAND = np.random.default_rng(0).lognormal(size=SIZE) / SIZE
SIGNS = np.random.default_rng(1).choice([-1, 1], SIZE)
FORMS = {
    "short": lambda: kernel(SIZE, length=0.03, nugget=0),
    "nugget": lambda: kernel(SIZE, length=0.3, nugget=0.4),
    "signed": lambda: Dense(kernel(SIZE, length=0.05).dense() * SIGNS * SIGNS[:, None]),
}


def exact_bounds(covariance):
    """The sum of the r largest eigenvalues, for each r from 1 on."""
    return np.cumsum(np.linalg.eigvalsh(covariance.dense() * np.sqrt(np.outer(DEMAND, DEMAND)))[::-1])


def at(spectrum, degrees):
    tangent = spectrum.tangent(np.array([degrees]))
    return tangent.constant + tangent.weights[0] * degrees


@pytest.mark.parametrize("form", FORMS)
def test_the_sampled_spectrum_holds_at_every_size_and_is_near_at_the_usual_one(form):
    covariance = FORMS[form]()
    exact = exact_bounds(covariance)
    for seed in range(3):
        spectrum = sampled_spectrum(
            covariance, TARGETS, DEMAND, np.ones(1), 60, Effort(5e7, delta=0.01, seed=seed)
        )
        assert all(at(spectrum, degrees) >= exact[degrees - 1] for degrees in (1, 20, 60, 300, SIZE))
        assert at(spectrum, 60) < 1.3 * exact[59]
        assert spectrum.tangent(np.ones(1)).is_sampled


def test_nothing_is_sampled_without_a_chance_of_failure_or_without_the_work():
    for effort in (Effort(1e9), Effort(1e3, delta=0.01)):
        assert sampled_spectrum(FORMS["short"](), TARGETS, DEMAND, np.ones(1), 60, effort) is None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("work", [0, 2e6, 1e9])
def test_a_partial_factor_holds_at_every_rank(form, work):
    covariance = FORMS[form]()
    exact = exact_bounds(covariance)
    spectrum = partial_spectrum(covariance, TARGETS, DEMAND, np.ones(1), work)
    assert all(at(spectrum, degrees) >= exact[degrees - 1] - 1e-12 for degrees in (1, 20, 60, 300, SIZE))
    assert work < 1e9 or at(spectrum, 60) < 1.05 * exact[59]
