"""A spec as a problem for the solvers, with its verdict and its route."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from scipy.sparse import csr_array

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.constraints.statements import build_feasible_set
from csdsl.compiler.objective import ObjectiveContext, build_term
from csdsl.compiler.route import Route, SearchSize, route
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.compiler.sensors.outcomes import Version
from csdsl.compiler.sensors.rotation import build_rotation
from csdsl.compiler.verdict import SubmodularityVerdict, judge_submodularity
from csdsl.core.constraints.classify import ConstraintClass, classify
from csdsl.core.constraints.conflicts import minimal_conflict
from csdsl.core.goals import Cover, Goal, Maximize
from csdsl.core.objectives.base import ModelObjective
from csdsl.core.problem import Problem
from csdsl.core.solvers.plan_size import likely_size
from csdsl.core.solvers.sample_size import affordable_epsilon
from csdsl.diagnostics import Diagnostic, Infeasible, Span, error
from csdsl.language.ir import Pool, SolveSettings
from csdsl.runtime.memory import fits_in_memory, require_memory

# Roughly what a search keeps for each candidate, beside the objective's state: in all, and for each of its draws.
_BYTES_PER_CANDIDATE = 200
_BYTES_PER_DRAW = 40.0
_BYTES_PER_MEMBER = 35  # for each candidate in each row of the constraints
_BYTES_PER_CHANCE = 40
_PROCESS_BYTES = 2.6e8  # Python and the libraries, and the arrays that each stage works through in pieces
_FEWEST_SCENARIOS = 2  # to which a search is cut before it is refused
# A pilot search measures the size of the plan only if so many probes are allowed, and they would take much
# time or more than this memory.
_FEW_PROBES = 50
_BULKY_BYTES = 2e9


class CompiledModel:
    """The candidates, the feasible set and the objective of a spec. What only solving needs is made on demand."""

    def __init__(self, cache: BuildCache, probes: int = 0) -> None:
        """Compile the cache's spec. `probes` is the length of a plan made elsewhere, which may break the limits."""
        spec = cache.spec
        if spec.goal is None:
            hint = "Add one, such as `maximize variance_reduction(speed)`."
            raise error("missing", "the spec has no goal", hint, Span(spec.file))
        self.cache = cache
        self.workspace = cache.workspace
        self.goal = spec.goal
        self.candidates = Candidates(self.workspace, probes)
        if not spec.pools:
            hint = "Add a pool, such as `sensors cameras { availability = fixed(roads) }`."
            raise error("missing", "the spec has no sensors", hint, Span(spec.file))
        self.feasible_set, self.is_cautious = build_feasible_set(cache, self.candidates)
        self.context = ObjectiveContext(cache, self.candidates, max(probes, self.feasible_set.max_size))
        self.term = build_term(self.context, spec.goal.objective)
        self.objective = self.term.objective
        self.minimized = self.term.minimized

    def reported(self, value: float) -> float:
        """Convert a solver's value to the user's. Solvers count the impact avoided, users the impact left."""
        return self.term.reported(value)

    @property
    def traced_pools(self) -> list[Pool]:
        """The pools whose chances are learned from traces."""
        return [pool for pool in self.workspace.spec.pools.values() if pool.kind.traced]

    def under(self, versions: Sequence[Version]) -> tuple[ModelObjective, list[csr_array]]:
        """Return an objective, and the chances that make it the model's in each of these versions."""
        context = replace(self.context, versions=versions)
        table = context.outcome_table
        if table.has_same_outcomes(self.context.outcome_table):
            return self.objective, table.chances
        return build_term(context, self.goal.objective).objective, table.chances

    def affordable(self, options: SolveSettings) -> SolveSettings:
        """Return the options, with a wider interval if the usual one would take too long for drive-by readings.

        An `epsilon` that the user gave, or on which a target depends, is kept.
        """
        if (
            not self.context.is_drive_by
            or "epsilon" in options.model_fields_set
            or self.goal.target is not None
        ):
            return options
        work = self.objective.value_work(self.feasible_set.max_size, 1)
        n_means = max(1, self.objective.n_sampled_means)
        epsilon = affordable_epsilon(work, options.delta / n_means)
        return options.model_copy(update={"epsilon": max(options.epsilon, epsilon)})

    @property
    def solver_goal(self) -> Goal:
        """The spec's goal, in the solvers' values."""
        if self.goal.target is None:
            return Maximize(self.goal.cost_weight)
        return Cover(self.term.unreported(self.goal.target))

    @cached_property
    def verdict(self) -> SubmodularityVerdict:
        """Whether the objective is submodular over the candidates that can be chosen."""
        return judge_submodularity(self.term, self.feasible_set.usable)

    @cached_property
    def constraint_class(self) -> ConstraintClass:
        """The class of the constraints, such as a matroid or a knapsack."""
        return classify(self.feasible_set, self.candidates.by_owner())

    @cached_property
    def problem(self) -> Problem:
        """What the solvers take. Raises `Infeasible` if no plan meets the constraints."""
        self._require_feasible()
        verdict = self.verdict
        submodular = (
            verdict.verdict == "proved" and not verdict.on_average and not self.objective.why_inexact()
        )
        return Problem(self.objective, self.feasible_set, self.solver_goal, submodular)

    def route(self, options: SolveSettings) -> Route:
        """Return how the problem is to be solved under these options, or raise if memory would not suffice."""
        options = self.affordable(options)
        rotation = build_rotation(self.cache, self.candidates)
        size = SearchSize(self.likely_size)
        while True:
            chosen = route(
                self.problem, self.feasible_set, self.constraint_class, self.verdict, options, size, rotation
            )
            scenarios = chosen.config.search.count
            can_shrink = options.search == "fast" and scenarios >= 2 * _FEWEST_SCENARIOS
            if not can_shrink or fits_in_memory(self.memory_bytes(chosen)):
                break
            size = SearchSize(size.probes, scenarios // 2)
        if self.is_cautious:
            chosen = replace(chosen, guarantee=None, why_no_guarantee="terms change within the slots")
        job = f"a search for up to {size.probes:,} probes"
        if scenarios > 1:
            job += f" on {scenarios:,} scenarios"
        remedy = (
            "a larger `epsilon` or `search = fast`" if options.search == "proven" else "fewer sites or slots"
        )
        hint = f"Limit the count or the cost more tightly, or use {remedy}."
        require_memory(self.memory_bytes(chosen), job, hint, self.goal.span)
        if size.max_scenarios:
            self.workspace.notes.add(f"The search takes only {scenarios} scenarios, as memory is short.")
        return chosen

    @cached_property
    def likely_size(self) -> int:
        """The probes that a search is sized for. With cost in the goal, that may be far fewer than are allowed."""
        objective = self.objective
        most = self.feasible_set.max_size
        is_slowed = objective.n_sampled_means and objective.mean_step_cost(most) > 2 * objective.step_cost
        is_bulky = objective.memory_bytes(1, most) - objective.memory_bytes(1, 0) > _BULKY_BYTES
        if not self.problem.goal.priced or most < _FEW_PROBES or not (is_slowed or is_bulky):
            return most
        if not fits_in_memory(objective.memory_bytes(_FEWEST_SCENARIOS, 0)):
            return most
        return likely_size(self.problem, self.feasible_set)

    def peak_bytes(self, chosen: Route) -> float:
        """Return roughly the most memory that the whole process takes while it solves."""
        needed = self.memory_bytes(chosen)
        # A search is sized for the longest plan if that is harmless, but the peak goes by the likely one.
        if (
            self.problem.goal.priced
            and needed > _PROCESS_BYTES
            and self.likely_size == self.feasible_set.max_size
        ):
            needed = self._bytes_for(chosen, likely_size(self.problem, self.feasible_set))
        return _PROCESS_BYTES + needed

    def memory_bytes(self, chosen: Route) -> float:
        """Return roughly the bytes of the compiled model and of its search."""
        return self._bytes_for(chosen, self.likely_size)

    def _bytes_for(self, chosen: Route, n_probes: int) -> float:
        search = chosen.config.search
        # On independent scenarios each candidate has its own draws, and a guarantee is checked on those.
        draws = search.count if chosen.guarantee or not search.stratified else 1
        candidate_bytes = self.feasible_set.size * (_BYTES_PER_CANDIDATE + _BYTES_PER_DRAW * draws)
        outcomes = self.objective.outcomes
        n_chances = 0 if outcomes is None else outcomes.chance.nnz
        n_members = self.feasible_set.counts.members.nnz + self.feasible_set.budgets.members.nnz
        model_bytes = _BYTES_PER_MEMBER * n_members + _BYTES_PER_CHANCE * n_chances
        return self.objective.memory_bytes(search.count, n_probes) + candidate_bytes + model_bytes

    def _require_feasible(self) -> None:
        if self.feasible_set.reserve is not None:
            return
        conflict = minimal_conflict(self.feasible_set)
        lines = " and ".join(f"`{span.text.splitlines()[0]}` (line {span.line})" for span in conflict)
        message = f"no plan can meet {lines}"
        if len(conflict) > 1:
            message += " together"
        raise Infeasible(
            Diagnostic("infeasible", message, "Loosen one of these.", conflict[0], tuple(conflict[1:]))
        )
