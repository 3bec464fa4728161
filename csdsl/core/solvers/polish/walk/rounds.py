"""The rounds of a walk. Each cools once, from the best plan so far or from a fresh one.

The walk stops early once fresh rounds keep ending about as well as the best plan, so easy problems get few steps.
It goes on past its usual steps while it is still finding clearly better plans.
"""

from typing import NamedTuple

from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.search import Search
from csdsl.core.solvers.plan_order import in_old_order
from csdsl.core.solvers.polish.walk.energy import Cooling, Energy
from csdsl.core.solvers.polish.walk.moves import Walker
from csdsl.core.solvers.polish.walk.records import Records
from csdsl.runtime.progress import advance

_STEPS_PER_PROBE = 20  # the fewest in a round, unless there is only one
_USUAL_ROUNDS = 32  # at most
_ENOUGH_MATCHES = 3
_MOST_OVERTIME = 2  # times the usual steps
_OVERTIME_PROBES = 100  # A longer plan gets no overtime.
_RANDOM_SHARE = 0.5  # of a fresh plan's probes
_OWNER_STEPS = 1.5  # for each step of the redraws


class _Round(NamedTuple):
    is_fresh: bool
    cooling: Cooling
    intrusion_steps: float  # for each step of the redraws


# The kinds of round take turns.
_ROUNDS = (
    _Round(is_fresh=False, cooling=Cooling(), intrusion_steps=0.08),
    _Round(is_fresh=True, cooling=Cooling(temperatures=(0.1, 0.004)), intrusion_steps=0.08),
)
# Where two caps are full, a probe can move only if another makes room for it.
_CAPPED_ROUNDS = tuple(kind._replace(intrusion_steps=0.8) for kind in _ROUNDS)
# A soft spacing finds dense packings. Intrusions find the few places that are worth moving neighbours for.
_SPACED_ROUNDS = (
    _Round(is_fresh=False, cooling=Cooling((0.1, 0.004), overlap_weights=(0.15, 10)), intrusion_steps=0.08),
    _Round(is_fresh=False, cooling=Cooling(temperatures=(0.1, 0.01)), intrusion_steps=2),
    _Round(is_fresh=True, cooling=Cooling(temperatures=(0.1, 0.01)), intrusion_steps=2),
)


def walk(search: Search, plan: Selection, max_steps: int) -> Selection:
    """Return the best plan met within about so many steps, each of which adds or removes one probe."""
    kinds: tuple[_Round, ...] = _CAPPED_ROUNDS if search.is_hemmed_in(plan) else _ROUNDS
    if search.problem.feasible_set.spacings:
        kinds = _SPACED_ROUNDS
        if (
            search.problem.objective.is_rugged
        ):  # The start may be far off, and a long plan gets only two rounds.
            kinds = (kinds[0], kinds[2], kinds[1])
    records = Records(search, plan)
    energy = Energy(search.greedy, records.best, search.new_state(plan).value - search.new_state(()).value)
    walker = Walker(search, records, energy)
    n_matches = 0
    n_done = 0
    last_step = max_steps
    most_with_overtime = max_steps * (_MOST_OVERTIME if len(plan) <= _OVERTIME_PROBES else 1)
    for number in range(_MOST_OVERTIME * _USUAL_ROUNDS):
        n_steps = _round_steps(len(records.best.plan), max_steps)
        if n_done + n_steps / 2 > last_step:
            break
        n_done += n_steps
        kind = kinds[number % len(kinds)]
        best_before = records.best
        walker.go_to_best()
        if kind.is_fresh:
            walker.go_elsewhere(n_random=1 + int(_RANDOM_SHARE * len(best_before.plan)))
        _cool(search, walker, energy, records, kind, n_steps)
        n_matches += kind.is_fresh and records.is_matched
        if not records.is_near_best(best_before):
            n_matches = 0
            last_step = min(max(last_step, 2 * n_done), most_with_overtime)
        if n_matches == _ENOUGH_MATCHES:
            break
    return in_old_order(plan, records.best.plan)


def _round_steps(n_probes: int, max_steps: int) -> int:
    """Return the length of a round, such that a whole number of them take about `max_steps`."""
    fewest = _STEPS_PER_PROBE * (n_probes + 1)
    n_rounds = min(_USUAL_ROUNDS, max(1, max_steps // fewest))
    return min(max_steps // n_rounds, 2 * fewest)


def _cool(
    search: Search, walker: Walker, energy: Energy, records: Records, kind: _Round, n_steps: int
) -> None:
    """Make one round of moves, each kind for its share of the steps."""
    shares = {walker.redraw: 1.0, walker.intrude: kind.intrusion_steps}
    if search.greedy.is_bundled.any():
        shares[walker.change_owners] = _OWNER_STEPS
    spent = dict.fromkeys(shares, 0)
    while (n_done := sum(spent.values())) < n_steps:
        advance("polishing", n_done, n_steps)
        energy.cool(kind.cooling, n_done / n_steps, records.best)
        move = min(shares, key=lambda move: spent[move] / shares[move])
        steps_before = search.greedy.steps
        move()
        spent[move] += max(search.greedy.steps - steps_before, 1)
        energy.follow(walker.plan, records.best)
    walker.confirm()
