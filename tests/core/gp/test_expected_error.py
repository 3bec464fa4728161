import numpy as np
import pytest

from csdsl.core.gp.expected_error import expected_squared_errors
from csdsl.core.gp.transforms import LogTransform, SqrtTransform
from csdsl.core.linalg.conditioning import Moments

NOW = Moments(np.array([0.5, 2.0, 1.0]), np.array([3.0, 0.4, 1.0]))
AFTER = np.array([0.2, 0.4, 0.6])


def test_a_lognormal_has_a_closed_form():
    expected = np.exp(2 * NOW.mean + 2 * NOW.variance) * (1 - np.exp(-AFTER))
    assert expected_squared_errors(NOW, AFTER, LogTransform()) == pytest.approx(expected, rel=1e-7)


def test_a_square_agrees_with_simulated_estimates():
    generator = np.random.default_rng(0)
    means = NOW.mean + np.sqrt(NOW.variance - AFTER) * generator.standard_normal((400_000, 3))
    truth = np.square(np.maximum(means + np.sqrt(AFTER) * generator.standard_normal(means.shape), 0))
    simulated = np.square(truth - SqrtTransform().mean(means, AFTER)).mean(axis=0)
    assert expected_squared_errors(NOW, AFTER, SqrtTransform()) == pytest.approx(simulated, rel=0.02)
