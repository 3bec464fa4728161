"""Claims are rounded to their safe side."""

from types import SimpleNamespace

import numpy as np
import pytest

from csdsl.reports import words
from csdsl.results import Certificate, Estimate


def test_rounding_never_crosses_the_number():
    generator = np.random.default_rng(0)
    for amount in generator.standard_normal(300) * 10.0 ** generator.integers(-6, 9, 300):
        low = float(words.rounded_down(amount).replace(",", ""))
        high = float(words.rounded_up(amount).replace(",", ""))
        assert low <= amount <= high
        assert high - low <= 1.001e-3 * abs(amount)


def test_float_error_moves_no_digit():
    assert words.rounded_up(0.1 + 0.2) == words.rounded_down(0.7 - 0.4) == "0.3"
    assert (words.percent(0.7 - 0.4), words.percent(0.99999)) == ("30%", "99.9%")


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.5, "0.5 s"), (90, "1.5 min"), (3600, "1 h"), (86_400 * 1234, "1,234 d")]
)
def test_a_duration_takes_its_largest_unit(seconds, text):
    assert words.duration(seconds) == text


def certified(**fields):
    value = Estimate(estimate=0.4, low=0.4, high=0.4, samples=0)
    proof = Certificate(**{"bound": 0.5, "ratio": 0.8, "method": "spectral"} | fields)
    plan = SimpleNamespace(certificate=proof, value=value, aim="maximize", baseline=0, from_traces=False)
    return words.certificate(plan)


def test_a_loose_certificate_is_called_cautious_and_says_how_to_tighten_it():
    assert certified().endswith(
        "(spectral). This is a cautious proof, and no estimate of how good the plan is."
    )
    assert certified(can_tighten=True).endswith("`--certify` takes longer and may tighten it.")
    assert certified(ratio=0.995, can_tighten=True).endswith("(spectral)")


def test_a_sampled_certificate_states_its_confidence_and_never_claims_the_best():
    assert certified(ratio=1.0) == "the best possible plan (spectral)"
    assert certified(ratio=1.0, confidence=0.99).endswith("(spectral), with 99% confidence")


def test_a_certificate_without_the_optional_fields_is_stored_without_them():
    stored = {"bound": 0.0, "ratio": None, "method": "range"}
    assert Certificate(**stored).to_dict() == stored
