"""Values, verdicts, guarantees and certificates in plain words. Claims are rounded to their safe side."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from csdsl.diagnostics import counted
from csdsl.results import DataHealth, Estimate, Guarantee, Plan, ProbeName, Submodularity

if TYPE_CHECKING:
    from csdsl.fusion.result import Fusion

_TIME_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))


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


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _TIME_UNITS if seconds >= size), ("s", 1))
    return f"{seconds / size:,.3g} {unit}" if seconds < 1000 * size else f"{seconds / size:,.0f} {unit}"


def health(data: DataHealth) -> str:
    if data.kind == "history":
        parts = [f"{counted(data.rows, 'snapshot')} of {counted(data.sources, 'station')}"]
    else:
        parts = [f"{counted(data.rows, 'fix', 'fixes')} of {counted(data.sources, 'sensor')}"]
    parts.append(f"{data.first[:16]} to {data.last[:16]}" if data.first and data.last else "undated")
    if data.step:
        parts.append(f"every {duration(data.step)}")
    return ", ".join(parts)


def gaps(data: DataHealth) -> str:
    lacking = "of the cells are blank" if data.kind == "history" else "of the fixes have no usable position"
    share = f"{data.missing:.1%}" if data.missing >= 0.001 else "under 0.1%" if data.missing else "none"
    parts = [f"{share} {lacking}"]
    if data.longest_gap and data.step and data.longest_gap > 1.5 * data.step:
        parts.append(f"the longest time between rows is {duration(data.longest_gap)}")
    return "; ".join(parts)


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
    # For an impact, the ratio is the lesser of a share of the gain and one of what is left.
    is_of_gain = bool(plan.baseline) and plan.aim != "least_cost"
    if plan.aim == "minimize" and proof.ratio:
        is_of_gain = is_of_gain and proof.ratio < proof.bound / plan.value.high
    if is_of_gain or plan.aim == "maximize" or not proof.ratio:
        best = "the best possible gain" if is_of_gain else "the best possible plan"
        return f"at least {percent(proof.ratio)} of {best}: {bound} ({proof.method})"
    excess = math.ceil(1000 * (1 / proof.ratio - 1)) / 10
    return f"at most {excess:g}% above the best possible plan: {bound} ({proof.method})"


def before_and_after(plan: Plan) -> str | None:
    """Say how much of the value is there without the plan, if any is."""
    if not plan.baseline:
        return None
    change = plan.value.estimate - plan.baseline
    verb = "adds" if change >= 0 else "takes off"
    return f"{number(plan.baseline)} with no probes, so the plan {verb} {number(abs(change))}"


def facts(plan: Plan) -> dict[str, str]:
    """The lines of a plan's summary."""
    lines = {
        "Goal": plan.goal,
        "Plan": counted(len(plan.probes), "probe")
        + f" costing {number(plan.cost)}" * bool(plan.cost)
        + f"; {plan.stopped}" * bool(plan.stopped),
        "Value": value(plan.value, plan.confidence),
        "Baseline": before_and_after(plan),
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
