"""From the verdict and the class of the constraints to a solver, its guarantee and its number of scenarios."""

from dataclasses import dataclass
from typing import NamedTuple

from csdsl.compiler.verdict import SubmodularityVerdict
from csdsl.core.constraints.classify import ConstraintClass
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.problem import Problem, Sampling, Stream
from csdsl.core.solvers import sample_size
from csdsl.core.solvers.exact.branch_and_bound import MAX_BRANCHING_CANDIDATES
from csdsl.core.solvers.greedy.search import THRESHOLD_STEP, SearchPasses
from csdsl.core.solvers.pipeline import SolverConfig
from csdsl.core.solvers.rotation import Rotation
from csdsl.diagnostics import error
from csdsl.language.ir import SolveSettings
from csdsl.results import Guarantee

# The greedy solvers, and the constraints that each takes: its own, and all that those before it take.
_GREEDY_SOLVERS = {
    "greedy": "a count alone",
    "celf": "a count or a budget on per-probe costs",
    "matroid_greedy": "caps, windows, gaps and spacing, with or without a budget on per-probe costs",
    "supermodular_cost": "every constraint, and pay curves",
}


@dataclass(frozen=True)
class Route:
    """How a problem will be solved, and what can be promised beforehand."""

    config: SolverConfig
    guarantee: Guarantee | None
    why_no_guarantee: str | None
    validates: bool  # whether the method is also to be measured on held-out data


class SearchSize(NamedTuple):
    """What a search is sized for."""

    probes: int  # Where there is a guarantee, no feasible plan has more.
    max_scenarios: int | None = None  # for `search = fast`, if memory is short


class _Approximation(NamedTuple):
    """The share of the optimum that the search is sure to reach, and the result that says so."""

    factor: float
    basis: str
    needs_threshold_greedy: bool = False


# Without a guarantee, scenarios are counted as for an exact solver, which takes the most.
_NO_APPROXIMATION = _Approximation(factor=1.0, basis="")


def route(
    problem: Problem,
    feasible_set: LinearFeasibleSet,
    constraint_class: ConstraintClass,
    verdict: SubmodularityVerdict,
    options: SolveSettings,
    size: SearchSize,
    rotation: Rotation | None = None,
) -> Route:
    """Return the route. Raise `wrong-solver` if the options ask for a solver that cannot take the problem."""
    solver = _choose_solver(problem, feasible_set, constraint_class, options.solver)
    why_not = _why_no_guarantee(problem, constraint_class, verdict, solver)
    approximation = _NO_APPROXIMATION if why_not else _approximation(constraint_class)
    factor = approximation.factor

    scenarios, slack = _scenarios_and_slack(problem, factor, options, size)
    if not why_not and slack >= factor:
        why_not = (
            f"the slack of {scenarios} scenarios is as large as the factor; `search = proven` takes enough"
        )
    is_guaranteed = not why_not
    is_sampled = problem.objective.n_sampled_means > 0
    is_independent = is_sampled and options.search == "proven"

    if is_independent or not is_sampled:
        rotation = None  # A guarantee on these very scenarios needs their true gains.
    threshold_budget = None
    if is_guaranteed and approximation.needs_threshold_greedy:
        threshold_budget = float(feasible_set.unspent(feasible_set.required)[0])
    config = SolverConfig(
        solver=solver,
        search=Sampling(
            scenarios, options.seed, Stream.SEARCH, stratified=not is_independent, precise=is_guaranteed
        ),
        passes=SearchPasses(
            constraint_class.p > 0, constraint_class.budgeted_pay, threshold_budget, rotation
        ),
        factor=factor if is_guaranteed and is_sampled and not is_independent else None,
        epsilon=options.epsilon,
        delta=options.delta,
        polish=options.polish,
        certify=options.certify,
        nodes=options.nodes,
    )
    guarantee = None
    if is_guaranteed:
        guarantee = Guarantee(factor=factor, slack=slack * problem.max_value, basis=approximation.basis)
    return Route(config, guarantee, why_not, options.validates)


def _scenarios_and_slack(
    problem: Problem, factor: float, options: SolveSettings, size: SearchSize
) -> tuple[int, float]:
    """Return the number of scenarios to search on, and the share of the range that the guarantee loses by it."""
    if not problem.objective.n_sampled_means:
        return 1, 0.0
    candidates = int(problem.feasible_set.usable.sum())
    max_size = size.probes
    if options.search == "proven":
        scenarios = sample_size.proven_samples(factor, candidates, max_size, options.epsilon, options.delta)
    else:
        step_cost = problem.objective.mean_step_cost(max_size)
        is_long = sample_size.is_long_plan(problem.objective, max_size)
        scenarios = sample_size.fast_samples(options.delta, step_cost, is_long)
        scenarios = min(scenarios, size.max_scenarios or scenarios)
    return scenarios, sample_size.slack(factor, candidates, max_size, scenarios, options.delta)


def _choose_solver(
    problem: Problem, feasible_set: LinearFeasibleSet, constraint_class: ConstraintClass, asked: str
) -> str:
    """Return the solver that was asked for, if it takes the problem, or for `auto` the simplest that does."""
    simplest = _simplest_solver(problem, feasible_set, constraint_class)
    if asked == "auto":
        return simplest
    if asked == "exact":
        _require_exactly_solvable(problem)
    order = list(_GREEDY_SOLVERS)
    if asked in order and order.index(asked) < order.index(simplest):
        message = (
            f"`{asked}` takes {_GREEDY_SOLVERS[asked]}, and these constraints are: {constraint_class.name}"
        )
        if problem.goal.priced:
            message += ", with cost in the goal"
        raise error("wrong-solver", message, f"use `{simplest}`, or leave the solver on `auto`")
    return asked


def _simplest_solver(
    problem: Problem, feasible_set: LinearFeasibleSet, constraint_class: ConstraintClass
) -> str:
    if constraint_class.budgeted_pay or (problem.goal.priced and feasible_set.pricing.has_pay):
        return "supermodular_cost"
    if constraint_class.has_spacing or constraint_class.has_minimum or constraint_class.budgets > 1:
        return "matroid_greedy"
    has_caps = constraint_class.p > 0
    if constraint_class.budgets or problem.goal.priced:
        return "matroid_greedy" if has_caps else "celf"
    return "matroid_greedy" if has_caps and constraint_class.count is None else "greedy"


def _require_exactly_solvable(problem: Problem) -> None:
    hint = "leave the solver on `auto`; its certificate bounds the gap to the best plan"
    if problem.objective.n_sampled_means:
        raise error("wrong-solver", "`exact` needs sensors that are fixed and always answer", hint)
    count = int(problem.feasible_set.usable.sum())
    if count > MAX_BRANCHING_CANDIDATES and not problem.objective.linear_terms():
        limit = f"`exact` takes {MAX_BRANCHING_CANDIDATES} possible probes for this objective"
        raise error("wrong-solver", f"{limit}, and there are {count}", hint)


def _why_no_guarantee(
    problem: Problem, constraint_class: ConstraintClass, verdict: SubmodularityVerdict, solver: str
) -> str | None:
    """Return the first premise of the approximation factors that fails, or None if all hold."""
    objective = problem.objective
    if solver == "random":
        return "the plan is a random one"
    if objective.has_worst:
        return "no factor is known for `worst`"
    if not objective.monotone:
        return "the objective is not monotone"
    if verdict.verdict != "proved":
        return "a factor needs proof of submodularity"
    if problem.goal.priced:
        return "no factor is known beforehand with cost in the goal"
    if constraint_class.obstacle:
        return f"no factor is known with {constraint_class.obstacle}"
    if verdict.on_average:
        return "the proof is of the expectation, and the search sees a sample"
    if objective.n_sampled_means and not objective.additive:
        return "the sample counts cover only sums of expectations"
    return objective.why_inexact()


def _approximation(constraint_class: ConstraintClass) -> _Approximation:
    """Return the factor for a monotone submodular objective under constraints of this class.

        at most k probes                       greedy              1 - (1 - 1/k)^k
        a p-system                             greedy              1 / (p + 1)
        a budget, with uniform groups          Greedy+Max          1 / 2
        a p-system and a budget                threshold greedy    1 / ((1 + step) (p + 3))
        the same, if the budget counts pay     threshold greedy    1 / ((1 + step) (p + 4))

    The sources are with the algorithms, in `core/solvers/greedy`. The Greedy+Max proof for a knapsack extends
    to convex pay: take a group's j-th probe as an item, priced at the j-th step. Where greedy has filled such an
    item it took the group's best candidate, so the optimum's own candidate there gains no more.
    """
    p = constraint_class.p
    k = constraint_class.count
    name = constraint_class.name
    if not constraint_class.budgets:
        if k is not None:
            basis = f"greedy with at most {k} probes (Nemhauser, Wolsey and Fisher, 1978)"
            return _Approximation(1 - (1 - 1 / k) ** k, basis)
        if p == 0:
            return _Approximation(1.0, "taking every allowed probe that gains")
        return _Approximation(1 / (p + 1), f"greedy on a {name} (Fisher, Nemhauser and Wolsey, 1978)")
    if constraint_class.uniform_groups:
        if constraint_class.budgeted_pay or p:
            return _Approximation(0.5, "Greedy+Max on a convex budget")
        return _Approximation(0.5, "Greedy+Max on a knapsack (Yaroslavtsev, Zhou and Avdiukhin, 2020)")
    divisor = p + 4 if constraint_class.budgeted_pay else p + 3
    basis = f"threshold greedy on a {name} (after Badanidiyuru and Vondrak, 2014)"
    return _Approximation(1 / ((1 + THRESHOLD_STEP) * divisor), basis, needs_threshold_greedy=True)
