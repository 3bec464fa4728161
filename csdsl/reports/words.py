"""Values, verdicts, guarantees and certificates in plain words. Claims are rounded to their safe side."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from csdsl.diagnostics import counted
from csdsl.results import Estimate, Guarantee, Plan, ProbeName, Submodularity

if TYPE_CHECKING:
    from csdsl.fusion.result import Fusion


def number(amount: float) -> str:
    return f"{amount:,.7g}" if abs(amount) >= 100 else f"{amount:.4g}"


def outward(amount: float, up: bool) -> str:
    if not amount or not math.isfinite(amount):
        return number(amount)
    unit = 10 ** (math.floor(math.log10(abs(amount))) - (6 if abs(amount) >= 100 else 3))
    return number((math.ceil(amount / unit - 1e-6) if up else math.floor(amount / unit + 1e-6)) * unit)


def percent(share: float) -> str:
    return f"{math.floor(1000 * share + 1e-4) / 10:g}%"


def value(estimate: Estimate, confidence: float | None = None) -> str:
    if estimate.low == estimate.high:
        return f"{number(estimate.estimate)} (exact)"
    interval = f"between {outward(estimate.low, False)} and {outward(estimate.high, True)}"
    sure = f" with {100 * confidence:.10g}% confidence" if confidence else ""
    sampled = f"{sure}, from {estimate.samples:,} fresh scenarios" if estimate.samples else ""
    return f"{number(estimate.estimate)}, {interval}{sampled}"


def probe(name: ProbeName) -> str:
    return name.sensor + (f" at {name.time}" if name.time else "")


def verdict(submodular: Submodularity) -> str:
    if (witness := submodular.witness) is None:
        return f"{submodular.verdict} ({submodular.reason})"
    base = f"beside {', '.join(map(probe, witness.base))}" if witness.base else "alone"
    digits = next(
        (n for n in range(4, 12) if f"{witness.gain_before:.{n}g}" != f"{witness.gain_after:.{n}g}"), 12
    )
    gains = f"{probe(witness.probe)} gains {witness.gain_before:.{digits}g} {base}"
    return f"refuted ({gains}, and {witness.gain_after:.{digits}g} once {probe(witness.added)} is added)"


def guarantee(promise: Guarantee | None, why_not: str | None) -> str:
    if promise is None:
        return f"none: {why_not}" if why_not else "none"
    slack = f", less a slack of {outward(promise.slack, True)} for sampling" if promise.slack else ""
    return f"at least {percent(promise.factor)} of the best plan's gain{slack}, by {promise.basis}"


def certificate(plan: Plan) -> str:
    if (proof := plan.certificate) is None:
        return "none"
    limit = outward(proof.bound, plan.aim == "maximize")
    bound = {
        "maximize": f"none is above {limit}",
        "minimize": f"none is below {limit}",
        "least_cost": f"none reaches the target for less than {limit}",
    }[plan.aim]
    if proof.ratio is None:
        return f"of all plans, {bound} ({proof.method})"
    if proof.ratio >= 1 - 1e-7:
        return f"the best possible plan ({proof.method})"
    if plan.aim == "maximize" or not proof.ratio:
        return f"at least {percent(proof.ratio)} of the best possible plan: {bound} ({proof.method})"
    excess = math.ceil(1000 * (1 / proof.ratio - 1)) / 10
    return f"at most {excess:g}% above the best possible plan: {bound} ({proof.method})"


def facts(plan: Plan) -> dict[str, str]:
    """The lines of a plan's summary."""
    lines = {
        "Goal": plan.goal,
        "Plan": counted(len(plan.probes), "probe")
        + f" costing {number(plan.cost)}" * bool(plan.cost)
        + f"; {plan.stopped}" * bool(plan.stopped),
        "Value": value(plan.value, plan.confidence),
        "Validated": None
        if plan.validated is None
        else f"{number(plan.validated)} on history held out from learning",
        "Certificate": certificate(plan),
        "Submodular": verdict(plan.submodular),
        "Guarantee": guarantee(plan.guarantee, plan.why_no_guarantee),
        "Solver": f"{plan.solver}, {sum(plan.seconds.values()):.2f} s",
    }
    return {label: text for label, text in lines.items() if text}


def fusion_facts(fusion: Fusion) -> dict[str, str]:
    critical = (
        f"none below {fusion.searched:.4g}"
        if fusion.critical is None
        else f"a {fusion.kind} at {fusion.critical:.7f}"
    )
    return {
        "Weight": f"{fusion.weight:.7f} on the second source",
        "Critical point": critical,
        "Even weight": f"{fusion.even:.7f}",
    }
