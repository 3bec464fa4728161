"""The lead of a plan's summary, which the terminal, a notebook and the report share."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from csdsl.diagnostics import counted
from csdsl.reports.decision import benefit_words
from csdsl.reports.words import money, period
from csdsl.results import Benefit, PlanRecord

if TYPE_CHECKING:
    from csdsl.commands.decision.actions import PlanActions
    from csdsl.commands.solve import Solution


class Decision(NamedTuple):
    """What to do, and what that costs and brings. A plan that was loaded from a file has only the first two."""

    instruction: str
    cost: str | None
    when: str | None = None
    benefit: Benefit | None = None
    without: str = ""  # what the benefit's figure without the plan stands for, as in "with no stations"
    actions: PlanActions | None = None
    mounted_pools: frozenset[str] = frozenset()  # whose probes have no time of their own


def decision_of(plan: PlanRecord, solution: Solution | None) -> Decision:
    """Put a plan in the words of its model."""
    if solution is None:
        cost = money(plan.cost) if plan.cost else None
        return Decision(_joined(plan, _plain_instructions(plan)), cost)

    # These need the compiler, which a loaded plan does without.
    from csdsl.commands.decision.actions import Action, plan_actions
    from csdsl.commands.decision.benefit import plan_benefit
    from csdsl.reports.decision.instructions import instructions
    from csdsl.reports.decision.nouns import noun_of

    spec = solution.compiled.workspace.spec
    actions = plan_actions(solution.compiled, solution.selection)
    thinned = [each.roster.pool for each in actions.pools if each.is_existing.any()]
    if not thinned:
        without = "without the plan"
    elif actions.installed:
        without = "with only the installed ones"
    else:
        without = f"with no {noun_of(spec, thinned[0]).plural}"
    asked = {each.roster.pool.name for each in actions.pools if each.action is Action.ASK}
    times = [probe.time for probe in plan.probes if probe.time and probe.pool in asked]  # in order
    return Decision(
        instruction=_joined(plan, instructions(spec, actions)),
        cost=money(plan.cost, spec.currency) if plan.cost else None,
        when=f"Requests go out {period(times[0], times[-1])}." if times else None,
        benefit=plan_benefit(plan, solution),
        without=without,
        actions=actions,
        mounted_pools=frozenset(name for name, pool in spec.pools.items() if pool.mounted),
    )


def _plain_instructions(plan: PlanRecord) -> list[str]:
    """Say what to do as far as the plan's own fields tell."""
    sentences = []
    for pool, n_probes in Counter(probe.pool for probe in plan.probes).items():
        sensors = {probe.sensor for probe in plan.probes if probe.pool == pool}
        text = f"Use {counted(len(sensors), 'sensor')} of the pool {pool}"
        sentences.append(f"{text}." if n_probes == len(sensors) else f"{text}, {n_probes:,} times in all.")
    return sentences


def _joined(plan: PlanRecord, sentences: list[str]) -> str:
    if plan.probes:
        return " ".join(sentences)
    return f"The plan is empty: {plan.stopped}." if plan.stopped else "The plan is empty."


def decision_facts(plan: PlanRecord, decision: Decision) -> dict[str, str]:
    """Return the lines below the instruction, by their labels."""
    facts = {"Cost": decision.cost, "When": decision.when}
    if benefit := decision.benefit:
        facts |= benefit_words.facts(benefit, plan.replay, decision.without)
        facts["Tested"] = benefit_words.tested(plan, benefit)
    return {label: text for label, text in facts.items() if text}
