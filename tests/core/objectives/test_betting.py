"""The betting interval's coverage, by simulation, and its width against Hoeffding's."""

import numpy as np
import pytest

from csdsl.core.objectives.betting import betting_interval

# Each law draws so many scores, and has this mean.
LAWS = {
    "coin": (lambda random, count: random.random(count) < 0.5, 0.5),
    "rare success": (lambda random, count: random.random(count) < 0.004, 0.004),
    "rare failure": (lambda random, count: random.random(count) < 0.99, 0.99),
    "narrow": (lambda random, count: random.beta(50, 70, count), 50 / 120),
    "long tail": (lambda random, count: random.beta(0.1, 3, count), 0.1 / 3.1),
    "small with a spike": (lambda random, count: np.where(random.random(count) < 0.002, 1, 0.001), 0.002998),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("count", [8, 400])
def test_each_end_misses_at_most_half_of_delta(law, count):
    draw, mean = LAWS[law]
    random = np.random.default_rng(count)
    lows, highs = np.transpose([betting_interval(1.0 * draw(random, count), delta=0.2) for _ in range(300)])
    assert (lows > mean).mean() <= 0.1 and (highs < mean).mean() <= 0.1


@pytest.mark.parametrize(("law", "share"), [("coin", 1.05), ("narrow", 0.12), ("rare success", 0.2)])
def test_the_width_follows_the_spread(law, share):
    scores = 1.0 * LAWS[law][0](np.random.default_rng(0), 4_612)
    low, high = betting_interval(scores, delta=0.05)
    assert low <= scores.mean() <= high and high - low < share * 2 * 0.02


def test_a_small_value_is_not_swamped():
    low, _ = betting_interval(np.random.default_rng(0).uniform(0, 0.002, 4_612), delta=0.05)
    assert 0.0009 < low < 0.001


def test_no_chance_of_missing_leaves_the_whole_range():
    assert betting_interval(np.full(10, 0.3), delta=0) == (0, 1)
