"""A confidence interval for the mean of independent scores from 0 to 1, by betting.

A gambler who doubts that the mean is as low as m stakes a share of their wealth on each score X_i in turn:

    W(m) = prod_i (1 + min(l_i, c / m) (X_i - m)),    l_i = sqrt(2 ln(2 / delta) / (N v_i)),

where v_i estimates the variance from the scores before the i-th, and c < 1 keeps the wealth above 0. At the true
mean the game is fair, so W passes 2 / delta with probability at most delta / 2. W falls as m rises, so the low end
is where W(m) = 2 / delta. The high end is the same for 1 - X. The width follows the scores' spread, where
Hoeffding's follows their range.

Source: Waudby-Smith and Ramdas (2024), Estimating means of bounded random variables by betting.
"""

import math

import numpy as np

from csdsl.runtime.arrays import Floats

_LARGEST_LOSS = 0.9  # c: the most that one bet can lose, as a share of the wealth
_BISECTIONS = 30


def betting_interval(scores: Floats, delta: float, n_planned: int | None = None) -> tuple[float, float]:
    """Return an interval that misses the mean with probability at most `delta`. Scores are in the order drawn.

    N is `n_planned`, if that was fixed beforehand. By Ville's inequality the interval then holds however the scores
    so far have decided when to stop.
    """
    if not delta:
        return 0.0, 1.0
    log_goal = math.log(2 / delta)
    stakes = np.sqrt(2 * log_goal / ((n_planned or len(scores)) * _earlier_variances(scores)))
    return _low_end(scores, stakes, log_goal), 1 - _low_end(1 - scores, stakes, log_goal)


def _earlier_variances(scores: Floats) -> Floats:
    """Return v: the variance of the scores before each, with one more as far out as their mean allows."""
    n_earlier = np.arange(len(scores))
    sums = np.cumsum(scores) - scores
    squares = np.cumsum(scores**2) - scores**2
    deviations = np.maximum(squares - sums**2 / np.maximum(n_earlier, 1), 0)
    means = (sums + 0.5) / (n_earlier + 1)
    return (deviations + means * (1 - means)) / (n_earlier + 1)


def _low_end(scores: Floats, stakes: Floats, log_goal: float) -> float:
    """Return the highest mean that the gambler rules out, and no more than the scores' own."""
    low, high = 0.0, float(scores.mean())
    for _ in range(_BISECTIONS if high else 0):
        guess = (low + high) / 2
        log_wealth = np.log1p(np.minimum(stakes, _LARGEST_LOSS / guess) * (scores - guess)).sum()
        if log_wealth >= log_goal:
            low = guess
        else:
            high = guess
    return low
