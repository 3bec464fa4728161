"""The moves of a walk.

- A *redraw* takes a probe out, or none, and draws a candidate, or none, in proportion to exp(energy / temperature).
  This is the Gibbs sampler of Geman and Geman (1984), "Stochastic relaxation, Gibbs distributions, and the Bayesian
  restoration of images".
- An *intrusion* forces in a candidate that does not fit, evicts what is in its way, and refills.
- A *change of owners* closes an owner, or opens one, or both, and refills by bundles.

The last two are kept or undone by the Metropolis rule, as in Schrimpf, Schneider, Stamm-Wilbrandt and Dueck (2000),
"Record breaking optimization results using the ruin and recreate principle".
"""

import numpy as np

from csdsl.core.problem import ObjectiveState, Selection
from csdsl.core.solvers.greedy.bundles import BundleChooser
from csdsl.core.solvers.greedy.rules import best_ratio, net_of_cost, shifted_ratio
from csdsl.core.solvers.greedy.search import Search
from csdsl.core.solvers.polish.walk.energy import Energy, hardened
from csdsl.core.solvers.polish.walk.records import Records
from csdsl.core.solvers.polish.walk.stand_bys import StandBys
from csdsl.runtime.arrays import Bools, Floats, Ints

_BIRTH_SHARE = 0.2  # of the redraws take no probe out
_OVERLAP_SHARE = 0.2  # of the others take out one that breaks the spacing, if there is one
_PRICE_SHIFTS = (0.01, 0.3, 1, 10)  # in mean prices
_NEWCOMER_TEMPERATURE = 0.2  # as a share of that of a redraw
_RENEWAL_STEPS_PER_PROBE = 10
_NO_GROUP = -1


class Walker:
    """A plan that keeps every maximum but the spacing, with its state. `go_to_best` sets the first."""

    plan: Selection
    _state: ObjectiveState
    _renewed_at: int  # the search's count of steps when the state was last built

    def __init__(self, search: Search, records: Records, energy: Energy) -> None:
        self._search = search
        self._greedy = search.greedy
        self._problem = search.problem
        self._feasible_set = search.problem.feasible_set
        self._records = records
        self._energy = energy
        self._stand_bys: dict[int, StandBys | None] = {}  # by probe
        self._random = np.random.default_rng([search.sampling.seed, search.sampling.stream])
        self._bundles = BundleChooser(self._greedy) if self._greedy.is_bundled.any() else None
        self._groups = self._feasible_set.pricing.groups
        self._times_opened = np.zeros(len(self._feasible_set.pricing.sizes), int)

    def go_to_best(self) -> None:
        """Start from the best plan so far."""
        self.plan = self._records.best.plan
        self._renew_state()
        self._records.start_round(self._state.value)

    def go_elsewhere(self, n_random: int) -> None:
        """Start from greedy's plan after so many random probes or, under fees, after an owner who has had few turns."""
        kept = self._feasible_set.required
        allowed = self._feasible_set.allowed(kept)
        if (allowed & self._greedy.is_bundled).any():
            first = self._first_of_next_group(allowed & self._greedy.is_bundled)
            self._rebuild(kept, (first,), is_forced=True)
            return
        added: Selection = ()
        while len(added) < n_random and allowed.any():
            added += (self._promising(allowed, np.zeros(len(allowed))),)
            allowed = self._feasible_set.allowed(kept + added)
        if added:
            self._rebuild(kept, added, is_forced=True)

    def confirm(self) -> None:
        """Have the plan valued, if it is feasible. On a few scenarios its state may have underrated it."""
        if self._feasible_set.feasible(self.plan):
            self._records.confirm(self.plan, self._state.value)

    def redraw(self) -> None:
        """Replace one probe, drop one or add one."""
        if self._greedy.steps - self._renewed_at > _RENEWAL_STEPS_PER_PROBE * (len(self.plan) + 1):
            self._renew_state()
        leaving = self._leaving()
        plan, state = self._without(leaving)
        stand_bys = self._stand_bys.pop(leaving[0], None) if leaving else None
        candidates = self._replacements(plan, stand_bys)
        if not len(candidates):
            return
        soft_state = self._energy.softened(state)
        gains = soft_state.gains(candidates)
        overlaps = self._energy.overlaps(plan)
        if not overlaps[list(plan)].any():
            fits = overlaps[candidates] == 0
            # A steered state's own gains are no truer than the softened ones.
            has_truer_gains = soft_state is not state and not self._problem.objective.is_steered
            true_gains = state.gains(candidates) if has_truer_gains else gains
            self._offer_extension(plan, state.value, candidates[fits], true_gains[fits])
        if leaving:
            self._energy.note_loss(self._energy.softened(self._state).value - soft_state.value)

        energies = self._energy.of_additions(
            plan, gains, self._greedy.prices(plan)[candidates], overlaps[candidates]
        )
        energies[gains <= self._problem.rounding_error(state.value)] -= self._energy.mean_loss
        unspaced = self._feasible_set.unspaced
        may_stay_out = not unspaced.has_minimums or unspaced.feasible(plan)
        drawn = self._draw(np.append(energies, 0 if may_stay_out else -np.inf))
        joining = tuple(candidates[drawn : drawn + 1].tolist())
        if joining and leaving:
            passed_on = stand_bys.used() if stand_bys else StandBys.best_of(candidates, energies)
            self._stand_bys[joining[0]] = passed_on
        if joining == leaving:
            return
        for candidate in joining:
            state.add(candidate)
            self._greedy.steps += 1
        self.plan, self._state = plan + joining, state
        if not self._energy.overlapping(self.plan).any():
            self._records.offer(self.plan, state.value)

    def intrude(self) -> None:
        """Force in a promising candidate that does not fit."""
        is_outside = self._feasible_set.usable & ~self._feasible_set.allowed(self.plan)
        is_outside[list(self.plan)] = False
        if is_outside.any():
            intruder = self._promising(is_outside, self._net_gains(is_outside))
            self._rebuild(self._with_room_for(intruder, self._spaced()), (intruder,))

    def change_owners(self) -> None:
        """Close one of the plan's owners, open another, or both."""
        is_bundled = self._greedy.is_bundled
        movable = self._movable(self.plan)
        open_groups = np.unique(self._groups[movable[is_bundled[movable]]])
        closes, opens = [(True, False), (False, True), (True, True)][self._random.integers(3)]
        kept = self._spaced()
        closed = _NO_GROUP
        if closes and len(open_groups):
            closed = int(self._random.choice(open_groups))
            leaving = set(movable[self._groups[movable] == closed].tolist())
            kept = tuple(probe for probe in kept if probe not in leaving)
        newcomers = is_bundled & ~np.isin(self._groups, self._groups[list(self.plan)])
        if opens and newcomers.any():
            first = self._first_of_next_group(newcomers)
            self._rebuild(self._with_room_for(first, kept), (first,), closed)
        elif closed != _NO_GROUP:
            self._rebuild(kept, (), closed)

    def _rebuild(
        self, kept: Selection, added: Selection, closed: int = _NO_GROUP, is_forced: bool = False
    ) -> None:
        """Keep some probes, add others, and refill greedily without the `closed` group. Go there if that is drawn."""
        feasible_set = self._feasible_set
        plan = kept + added
        reserve = feasible_set.quick_completion(plan)
        if reserve is None:
            return
        queue = self._greedy.queue(self._energy.softened(self._state_at(kept)))
        for candidate in added:
            queue.add(candidate)
        if self._bundles:
            self._bundles.restart(closed)
        # Room or money may be the scarcer, so prices count for more in some refills than in others.
        shift = self._random.choice(_PRICE_SHIFTS) * self._energy.mean_price
        rule = net_of_cost(self._problem.goal.cost_weight, shifted_ratio(shift))
        _, plan = self._greedy.run(queue, plan, rule, reserve, extends=False, chooser=self._bundles)
        if not feasible_set.feasible(plan):
            return
        state = hardened(queue.state)
        self._records.offer(plan, state.value)

        # Newcomers have not been redrawn yet, so each of them is allowed a small loss.
        temperature = (
            _NEWCOMER_TEMPERATURE * self._energy.temperature * max(1, len(set(plan) - set(self.plan)))
        )
        change = self._energy.of_plan(plan, state) - self._energy.of_plan(self.plan, self._state)
        if is_forced or change > -temperature * self._random.exponential():
            self.plan, self._state = plan, state

    def _replacements(self, plan: Selection, stand_bys: StandBys | None) -> Ints:
        """Return the candidates that may join a plan if the spacing is soft: those of the list, if there is one."""
        unspaced = self._feasible_set.unspaced
        allowed = unspaced.allowed(plan)
        if unspaced.has_minimums:
            allowed &= unspaced.completing(plan)
        return stand_bys.candidates[allowed[stand_bys.candidates]] if stand_bys else np.flatnonzero(allowed)

    def _leaving(self) -> Selection:
        """Draw the probe, or none, that a redraw takes out."""
        movable = self._movable(self.plan)
        if not len(movable) or self._random.random() < _BIRTH_SHARE:
            return ()
        if self._feasible_set.spacings and self._random.random() < _OVERLAP_SHARE:
            overlapping = movable[self._energy.overlaps(self.plan)[movable] > 0]
            movable = overlapping if len(overlapping) else movable
        return (int(self._random.choice(movable)),)

    def _draw(self, energies: Floats) -> int:
        """Return a position, with a chance in proportion to exp(energy / temperature)."""
        if not self._energy.temperature:
            return int(energies.argmax())
        with np.errstate(over="ignore"):
            totals = np.cumsum(np.exp((energies - energies.max()) / self._energy.temperature))
        return int(np.searchsorted(totals, self._random.random() * totals[-1], side="right"))

    def _offer_extension(self, plan: Selection, value: float, candidates: Ints, gains: Floats) -> None:
        """Offer the best plan that is one probe longer."""
        if len(candidates):
            problem = self._problem
            prices = self._feasible_set.prices(plan)[candidates]
            last = problem.goal.key(value, self._feasible_set.cost(plan), gains, prices, problem).argmax()
            self._records.offer((*plan, int(candidates[last])), value + gains[last])

    def _first_of_next_group(self, among: Bools) -> int:
        """Return a probe of the most promising pay group, of those that have been opened least often."""
        assert self._bundles
        queue = self._greedy.queue(self._energy.softened(self._state))
        queue.refresh(np.flatnonzero(among))
        groups = np.unique(self._groups[among])
        promises = self._bundles.promises(queue, (), best_ratio, among)[groups]
        group = groups[np.lexsort((-promises, self._times_opened[groups]))[0]]
        self._times_opened[group] += 1
        members = among & (self._groups == group)
        return self._promising(members, self._net_gains(members))

    def _net_gains(self, among: Bools) -> Floats:
        """Return the softened gain less the charge of each candidate. Only those `among` are worked out."""
        net_gains = -self._energy.slope * self._greedy.prices(self.plan)
        net_gains[among] += self._energy.softened(self._state).gains(np.flatnonzero(among))
        return net_gains

    def _promising(self, among: Bools, keys: Floats) -> int:
        """Draw a candidate. The chance of that with the r-th largest key falls as 1 / r, and ties are broken evenly."""
        candidates = self._random.permutation(np.flatnonzero(among))
        rank = int((len(candidates) + 1) ** self._random.random()) - 1
        return int(candidates[np.argpartition(-keys[candidates], rank)[rank]])

    def _spaced(self) -> Selection:
        """Return the plan less the probes that break the spacing most, until none does."""
        plan = self.plan
        while (overlaps := self._energy.overlaps(plan)[self._movable(plan)]).any():
            worst = self._movable(plan)[overlaps.argmax()]
            plan = tuple(probe for probe in plan if probe != worst)
        return plan

    def _with_room_for(self, intruder: int, plan: Selection) -> Selection:
        """Return the plan less probes, drawn from those in the intruder's way, until it fits or none can go."""
        while not self._feasible_set.allowed(plan)[intruder] and len(movable := self._movable(plan)):
            in_the_way = np.intersect1d(movable, np.array(plan)[self._feasible_set.blockers(plan, intruder)])
            evicted = self._random.choice(in_the_way if len(in_the_way) else movable)
            plan = tuple(probe for probe in plan if probe != evicted)
        return plan

    def _renew_state(self) -> None:
        """Build the state afresh, since every removal adds to its rounding errors."""
        self._state = self._search.new_state(self.plan)
        self._renewed_at = self._greedy.steps

    def _state_at(self, kept: Selection) -> ObjectiveState:
        """Return a state at a part of the plan, which is not the walker's own."""
        if 2 * len(kept) <= len(self.plan):
            self._greedy.steps += len(kept)
            return self._search.new_state(kept)
        if len(kept) < len(self.plan):
            return self._without(tuple(sorted(set(self.plan) - set(kept))))[1]
        # A state cannot be copied, so one probe leaves it and comes back.
        _, state = self._without(kept[-1:])
        state.add(kept[-1])
        return state

    def _without(self, probes: Selection) -> tuple[Selection, ObjectiveState]:
        state = self._state
        for probe in probes:
            state = state.without(probe)
        self._greedy.steps += len(probes)
        return tuple(probe for probe in self.plan if probe not in probes), state

    def _movable(self, plan: Selection) -> Ints:
        required = set(self._feasible_set.required)
        return np.array([probe for probe in plan if probe not in required], int)
