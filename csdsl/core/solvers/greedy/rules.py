"""Scoring rules: how the greedy loop ranks candidates by their gains and prices."""

from collections.abc import Callable

import numpy as np

from csdsl.runtime.arrays import Floats

# From gains and prices to scores. A score never falls as the gain rises; -inf rules a candidate out.
ScoringRule = Callable[[Floats, Floats], Floats]


def largest_gain(gains: Floats, prices: Floats) -> Floats:
    """Score by gain alone, which is plain greedy.

    Nemhauser, Wolsey and Fisher (1978), "An analysis of approximations for maximizing submodular set functions I".
    """
    return gains


def best_ratio(gains: Floats, prices: Floats) -> Floats:
    """Score by gain / price, with what is free first.

    The better of this and `largest_gain` is the budgeted rule of CELF: Leskovec et al. (2007), "Cost-effective
    outbreak detection in networks".
    """
    return np.divide(gains, prices, out=np.full(len(gains), np.inf), where=prices > 0)


def shifted_ratio(shift: float) -> ScoringRule:
    """Return the rule gain / (price + shift). Under a cap each probe uses up a place, whatever its price."""
    return lambda gains, prices: gains / (prices + shift)


def above_threshold(threshold: float) -> ScoringRule:
    """Return the rule of threshold greedy: the largest gain among those with gain / price >= threshold.

    Badanidiyuru and Vondrak (2014), "Fast algorithms for maximizing submodular functions".
    """
    return lambda gains, prices: np.where(gains >= threshold * prices, gains, -np.inf)


def net_of_cost(cost_weight: float, rule: ScoringRule) -> ScoringRule:
    """Return `rule` applied to gain - cost_weight * price, among the candidates for which that is positive."""

    def score(gains: Floats, prices: Floats) -> Floats:
        charges = cost_weight * prices
        return np.where(gains > charges, rule(gains - charges, prices), -np.inf)

    return score


def floored(rule: ScoringRule, floor: float) -> ScoringRule:
    """Return `rule` among the candidates whose score is at least the floor."""

    def score(gains: Floats, prices: Floats) -> Floats:
        scores = rule(gains, prices)
        return np.where(scores >= floor, scores, -np.inf)

    return score
