"""A plan that changes one probe at a time, with what each candidate would gain, cost and break by joining it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.constraints.linear import membership
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.polish.sketch.model import Sketch
from csdsl.core.solvers.polish.walk.energy import spacing_breaches
from csdsl.runtime.arrays import Floats, Ints

_CACHED_BREACHES = 1e7  # entries
_BREACH = 0.5  # of a count, where two sensors at one place breach a spacing by about 1


class Tally:
    """Each method takes a few passes over the candidates at most. Required probes are counted, but not in `probes`."""

    def __init__(self, greedy: Greedy, sketch: Sketch) -> None:
        self._feasible_set = feasible_set = greedy.feasible_set
        self._sketch = sketch
        size = feasible_set.size
        self.probes: list[int] = []
        self.log_gains = np.log(sketch.single_gains)  # (parts, candidates)
        self.burdens = np.zeros((3, size), np.float32)  # A move weighs these rows in one product.
        self.breaches, self.prices, self.is_barred = self.burdens
        self._spacing_breaches = lru_cache(int(_CACHED_BREACHES / size))(self._spacing_breaches_of)

        counts = feasible_set.counts
        self._rows_of = cache(lambda probe: _columns_of(counts.rows_of, probe).tolist())
        self._members = _columns_by_row(counts.members)
        self._lower = counts.lower.tolist()
        is_on_all = np.diff(counts.members.indptr) == size  # Such a cap is kept by `max_size`.
        self._upper = np.where(is_on_all, np.inf, counts.upper).tolist()
        self._usage = [0] * len(counts)

        pricing = feasible_set.pricing
        is_priced = feasible_set.budgeted | greedy.problem.goal.priced
        self._own_prices = pricing.probes * is_priced
        self._groups = np.where(is_priced, pricing.groups, -1)
        self._fleets = _columns_by_row(membership(self._groups, len(pricing.sizes)))
        self._taken = [0] * len(pricing.sizes)
        self._steps = pricing.steps
        self.cost = 0.0
        self._start()

    def _start(self) -> None:
        feasible_set = self._feasible_set
        self.is_barred[:] = ~feasible_set.usable
        for row in range(len(self._usage)):
            self.breaches[self._members(row)] += self._breach_of(row)
        for probe in feasible_set.required:
            self._count(probe, 1)
            self.is_barred[probe] = 1
        self.set_pay(self._steps)
        self.breaches += spacing_breaches(feasible_set, feasible_set.required)

    def set_pay(self, steps: Floats) -> None:
        """Go on with these steps of pay in place of the true ones."""
        self._steps = steps
        pricing = replace(self._feasible_set.pricing, probes=self._own_prices, steps=steps)
        plan = np.array([*self._feasible_set.required, *self.probes], int)
        is_priced = (self._groups >= 0) | (self._own_prices > 0)
        self.prices[:] = pricing.marginal(plan) * is_priced
        self.cost = float(pricing.charges(plan) @ is_priced[plan])

    def add(self, candidate: int) -> None:
        """Add a candidate, whatever it breaks."""
        self.probes.append(candidate)
        self.log_gains += self._sketch.log_factors(candidate)
        if self._feasible_set.spacings:
            self.breaches += self._spacing_breaches(candidate)
        self.is_barred[candidate] = 1
        self.cost += float(self.prices[candidate])
        self._count(candidate, 1)

    def remove(self, position: int) -> None:
        """Take out the probe at this position of `probes`."""
        probe = self.probes.pop(position)
        self.log_gains -= self._sketch.log_factors(probe)
        if self._feasible_set.spacings:
            self.breaches -= self._spacing_breaches(probe)
        self.is_barred[probe] = 0
        self._count(probe, -1)
        self.cost -= float(self.prices[probe])

    def _spacing_breaches_of(self, probe: int) -> Floats:
        return spacing_breaches(self._feasible_set, (probe,)).astype(np.float32)

    def _count(self, probe: int, change: int) -> None:
        for row in self._rows_of(probe):
            before = self._breach_of(row)
            self._usage[row] += change
            if rise := self._breach_of(row) - before:
                self.breaches[self._members(row)] += rise
        if (group := self._groups[probe]) >= 0:
            before = self._next_pay(group)
            self._taken[group] += change
            if rise := self._next_pay(group) - before:
                self.prices[self._fleets(group)] += rise

    def _breach_of(self, row: int) -> float:
        """Return what one more probe in a row of the counts would breach, or mend if that is negative."""
        usage = self._usage[row]
        return _BREACH * ((usage >= self._upper[row]) - (usage < self._lower[row]))

    def _next_pay(self, group: int) -> float:
        pricing = self._feasible_set.pricing
        return float(self._steps[pricing.starts[group] + min(self._taken[group], pricing.sizes[group] - 1)])


def _columns_of(matrix: csr_array, row: int) -> Ints:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _columns_by_row(matrix: csr_array) -> Callable[[int], Ints | slice]:
    """Return the function from a row to the quickest index of its columns."""

    @cache
    def index(row: int) -> Ints | slice:
        columns = _columns_of(matrix, row)
        return slice(None) if len(columns) == matrix.shape[1] else columns.astype(np.intp)

    return index
