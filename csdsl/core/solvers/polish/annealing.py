"""Simulated annealing with many swaps at once.

Single swaps stall where a whole row of sensors would have to shift. So in each round every probe draws a
replacement, or stays, with probability proportional to exp(change / temperature), and the swaps that hardly
affect each other are made together. The temperature falls to 0, and the last rounds only climb.
A large table gets fewer rounds, and a very large one only climbs.
After Kirkpatrick, Gelatt and Vecchi (1983), "Optimization by simulated annealing".
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.problem import FeasibleSet, Problem, Sampling, Selection, SwapTable
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints
from csdsl.runtime.progress import track

_MOST_ROUNDS = 40
_FEWEST_ROUNDS = 2
_CLIMBING_ROUNDS = 8  # the last ones
_PROBES_PER_PASS = 100  # The table's products for so many probes take as long as its other arithmetic.
_FIRST_TEMPERATURE = 0.04  # as a share of the median loss from dropping a probe
_MAX_DOWNHILL = 6  # in temperatures; a worse swap is so unlikely that no noise is drawn for it
_MAX_COUPLING = 0.25  # swaps that affect each other more than this are not made in one round
_MIN_CHANGE = 1e-6  # a smaller share of the value may be rounding, as the table is in single precision
_TINY = 1e-12  # keeps a logarithm finite
_MIN_PROBES = 5  # a shorter plan is left to local search, which can try all its pairs


class Annealed(NamedTuple):
    """The plan that the tables' values speak for."""

    plan: Selection
    settled: bool  # annealing ran and no constraint held it back, so single swaps have little left to find


def anneal(problem: Problem, plan: Selection, sampling: Sampling) -> Annealed:
    """Anneal a feasible plan. It comes back as it is if its charges vary, or no swap table is to be had."""
    feasible_set = problem.feasible_set
    n_swaps = len(plan) * feasible_set.size
    if not _has_fixed_charges(problem) or len(plan) < _MIN_PROBES or n_swaps > thresholds.ANNEALING_MAX_SWAPS:
        return Annealed(plan, settled=False)

    affordable = thresholds.ANNEALING_ENTRIES / (n_swaps * (1 + len(plan) / _PROBES_PER_PASS))
    n_rounds = int(np.clip(affordable, _FEWEST_ROUNDS, _MOST_ROUNDS))
    n_cooling = max(n_rounds - _CLIMBING_ROUNDS, 0)
    charges = (problem.goal.cost_weight * feasible_set.prices(())).astype(np.float32)
    generator = np.random.default_rng([sampling.seed, sampling.stream])
    is_movable = ~np.isin(plan, feasible_set.required)
    current = best = plan
    best_level = -np.inf
    unhindered = True
    for round_number in track("polishing", range(n_rounds)):
        table = problem.objective.swaps(current, sampling)
        if table is None:
            return Annealed(plan, settled=False)
        level = table.value - charges[list(current)].sum(dtype=float)
        is_at_best = level >= best_level
        if level > best_level + _MIN_CHANGE * table.value:
            best = current
            best_level = level
        elif round_number == n_cooling:
            current = best  # The last rounds climb from the best plan seen.
            continue

        if problem.goal.priced:
            table.changes[:] += charges[list(current), None] - charges
        table.changes[:, list(current)] = -np.inf
        table.changes[:, ~feasible_set.usable] = -np.inf
        cooling = max(0, 1 - round_number / n_cooling) if n_cooling else 0
        temperature = _FIRST_TEMPERATURE * float(np.median(table.losses)) * cooling
        swaps = _propose_swaps(table, is_movable, temperature, generator)
        if not swaps and not temperature:
            break

        swapped = _swapped(current, swaps)
        if feasible_set.feasible(swapped):
            current = swapped
        else:
            unhindered = False
            current = _swap_singly(feasible_set, current, swaps)
    # The last swaps have not been valued, but they only climb.
    return Annealed(current if is_at_best else best, settled=unhindered)


def _has_fixed_charges(problem: Problem) -> bool:
    """Return whether a probe costs the goal the same in every plan. Under a target or with pay it does not."""
    if not problem.goal.priced:
        return True
    return problem.goal.cost_weight > 0 and not problem.feasible_set.pricing.has_pay


def _propose_swaps(
    table: SwapTable, is_movable: Bools, temperature: float, generator: np.random.Generator
) -> dict[int, int]:
    """Return swaps that can be made together, as the new candidate for some positions of the plan, best first."""
    replacements, advantages = _draw_replacements(table.changes, temperature, generator)
    leaving = np.flatnonzero((advantages > _MIN_CHANGE * table.value) & is_movable)

    # (probes, probes): two swaps interact if the probes are coupled, or one stands in for the other's replacement.
    interacts = (
        (table.coupling > _MAX_COUPLING)
        | (np.abs(table.shares[:, replacements]) > _MAX_COUPLING)
        | (replacements[:, None] == replacements)
    )
    interacts |= interacts.T
    is_blocked = np.zeros(len(replacements), bool)
    swaps = {}
    for position in leaving[np.argsort(-advantages[leaving])].tolist():
        if not is_blocked[position]:
            swaps[position] = int(replacements[position])
            is_blocked |= interacts[position]
    return swaps


def _draw_replacements(
    changes: Floats, temperature: float, generator: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return a candidate for each probe, and by how much it beats staying. This overwrites `changes`.

    The largest of change + temperature * Gumbel noise is a draw in proportion to exp(change / temperature).
    Staying is a change of 0, with noise of its own.
    """
    if temperature:
        plausible = np.flatnonzero(changes > -_MAX_DOWNHILL * temperature)
        # Minus the logarithm of an exponential number is Gumbel noise, and far quicker to draw.
        exponentials = generator.standard_exponential(len(plausible), np.float32) + _TINY
        changes.put(plausible, changes.take(plausible) - temperature * np.log(exponentials))
    replacements = changes.argmax(axis=1)
    staying = temperature * generator.gumbel(size=len(changes))
    return replacements, changes[np.arange(len(changes)), replacements] - staying


def _swapped(plan: Selection, swaps: dict[int, int]) -> Selection:
    return tuple(swaps.get(position, candidate) for position, candidate in enumerate(plan))


def _swap_singly(feasible_set: FeasibleSet, plan: Selection, swaps: dict[int, int]) -> Selection:
    """Return the plan after each swap in turn that keeps it feasible."""
    for position, candidate in swaps.items():
        swapped = (*plan[:position], candidate, *plan[position + 1 :])
        if feasible_set.feasible(swapped):
            plan = swapped
    return plan
