"""Answers as fragments of HTML for a notebook: text and a table, with no figure and no style sheet."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csdsl.reports import words
from csdsl.reports.decision.lead import decision_facts, decision_of
from csdsl.reports.html.listings import probes_listing, settings_listing
from csdsl.reports.html.rendering import render
from csdsl.results import PlanRecord, SweepRecord

if TYPE_CHECKING:
    from csdsl.commands.solve import Solution

_MAX_PROBES = 10
_MAX_SWEEP_POINTS = 60


def plan_fragment(plan: PlanRecord, solution: Solution | None) -> str:
    """Return what to do and what that brings, the first probes, and then the technical details."""
    decision = decision_of(plan, solution)
    return render(
        "fragment.html",
        title=plan.model,
        instruction=decision.instruction,
        facts=decision_facts(plan, decision),
        listing=probes_listing("", plan, plan.probes, solution, _MAX_PROBES),
        details_title=words.DETAILS_HEADING,
        details=words.plan_facts(plan),
    )


def sweep_fragment(sweep: SweepRecord) -> str:
    """Return a sweep's first points."""
    return render("fragment.html", listing=settings_listing(sweep, _MAX_SWEEP_POINTS))
