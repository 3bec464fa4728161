"""Values, verdicts, guarantees and certificates in plain words. Claims are rounded to their safe side."""

import math
from collections.abc import Callable

from csdsl.diagnostics import counted
from csdsl.results import (
    Certificate,
    CrossValidation,
    DataHealth,
    Estimate,
    FusionRecord,
    Guarantee,
    PlanRecord,
    ProbeName,
    Replay,
    Submodularity,
)

_DIGITS = 4  # significant ones; a number with more before the point shows them all
_SMALLEST_PLAIN = 1e-9  # Below this a number is written with an exponent, and from its inverse on.
_MAX_DIGITS = 12  # with which two numbers are told apart
# An amount that is this close to a round one, in units of its last digit, differs by float error alone.
_FLOAT_ERROR = 1e-6
_PERCENT_FLOAT_ERROR = 1e-4
# A plan whose certified ratio is this close to 1 is the best, to within the solvers' tolerances.
_OPTIMALITY_GAP = 1e-7
_LOOSE_RATIO = 0.95
_TIGHT_RATIO = 0.99  # From this on, a tighter certificate would tell nothing more.
_LONG_GAP_STEPS = 1.5  # usual steps, beyond which a time without rows is worth a mention
_SECONDS_PER_UNIT = {"d": 86_400, "h": 3_600, "min": 60}

BRIEF_DIGITS = 3
DETAILS_HEADING = "Technical details"


def number(amount: float) -> str:
    """Write a number to a few significant digits."""
    return brief(amount, _DIGITS)


def brief(amount: float, digits: int = BRIEF_DIGITS) -> str:
    """Write a number to so many significant digits, or to the whole number if that has more."""
    if not _SMALLEST_PLAIN <= abs(amount) < 1 / _SMALLEST_PLAIN:
        return f"{amount:.{digits}g}"
    text = f"{amount:,.{_decimals(amount, digits)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _decimals(amount: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(amount))))


def table_cell(amount: float) -> str:
    """Write a number in full if it is short, as a price or a setting is, and otherwise as `number` does."""
    in_full = money(amount)
    return in_full if float(in_full.replace(",", "")) == amount and "e" not in in_full else number(amount)


def money(amount: float, currency: str | None = None) -> str:
    """Write an amount in full, since it may be paid out as it stands. With a currency, cents have two digits."""
    text = f"{amount:,.10g}"
    if currency is None:
        return text
    cents = text.partition(".")[2]
    return f"{text}{'0' if len(cents) == 1 else ''} {currency}"


def rounded_up(amount: float) -> str:
    """Write a number as `number` does, but never as less than it is."""
    return _rounded(amount, lambda units: math.ceil(units - _FLOAT_ERROR))


def rounded_down(amount: float) -> str:
    """Write a number as `number` does, but never as more than it is."""
    return _rounded(amount, lambda units: math.floor(units + _FLOAT_ERROR))


def _rounded(amount: float, to_whole: Callable[[float], int]) -> str:
    if not amount or not math.isfinite(amount):
        return number(amount)
    last_digit = 10 ** (math.floor(math.log10(abs(amount))) - _DIGITS + 1)
    if abs(amount) < 1 / _SMALLEST_PLAIN:
        last_digit = min(last_digit, 1)
    return number(to_whole(amount / last_digit) * last_digit)


def percent(share: float) -> str:
    """Write a share as a percentage, rounded down to a tenth."""
    return f"{math.floor(1000 * share + _PERCENT_FLOAT_ERROR) / 10:g}%"


def interval(estimate: Estimate) -> str:
    """Write an estimate's interval, rounded outwards."""
    return f"between {rounded_down(estimate.low)} and {rounded_up(estimate.high)}"


def value(estimate: Estimate, confidence: float | None = None, from_traces: bool = False) -> str:
    """Write a value, and how sure it is. One that rests on traces is only as sure as its chances."""
    if estimate.low == estimate.high:
        return number(estimate.estimate) + (" if days to come are as modelled" if from_traces else " (exact)")
    text = f"{number(estimate.estimate)}, {interval(estimate)}"
    if estimate.samples:
        if confidence:
            text += f" with {100 * confidence:.10g}% confidence"
        text += f", from {estimate.samples:,} fresh scenarios"
    return text + (", if days to come are as modelled" if from_traces else "")


def days_interval(replay: Replay) -> str:
    """Say how much a replay's value varies from day to day, or nothing if it has one day."""
    if replay.low is None or replay.high is None:
        return ""
    if replay.days == 2:
        return f"the two days gave {number(replay.low)} and {number(replay.high)}"
    return f"95% of days should give {rounded_down(replay.low)} to {rounded_up(replay.high)}"


def replayed(replay: Replay, day_words: str) -> str:
    """Write what a plan delivered on some days, which `day_words` describe in the singular."""
    text = f"{number(replay.plan)} on {counted(replay.days, day_words)}"
    return f"{text}; {days_interval(replay)}" if replay.days > 1 else text


def simple_rules(replay: Replay) -> str:
    """Write what the simple rules delivered on the same days, and say so if the plan does not beat them."""
    text = f"{number(replay.random)} by random choice"
    rules = {"random choice": replay.beats_random}
    if replay.busiest is not None:
        text += f", {number(replay.busiest)} by the busiest vehicles"
        rules["the busiest vehicles"] = replay.beats_busiest
    for answer, phrase in ((False, "no better than"), (None, "not clearly better than")):
        if names := [name for name, beats in rules.items() if beats is answer]:
            text += f"; the plan is {phrase} {' or '.join(names)}"
    return text


def duration(seconds: float) -> str:
    """Write a duration in the largest unit of which it has at least one."""
    unit = next((unit for unit, size in _SECONDS_PER_UNIT.items() if seconds >= size), "s")
    amount = seconds / _SECONDS_PER_UNIT.get(unit, 1)
    return f"{amount:,.3g} {unit}" if amount < 1000 else f"{amount:,.0f} {unit}"


def extent(data: DataHealth) -> str:
    """Say how much data a table holds, and of which times."""
    if data.kind == "history":
        parts = [f"{counted(data.rows, 'snapshot')} of {counted(data.sources, 'station')}"]
    else:
        parts = [f"{counted(data.rows, 'fix', 'fixes')} of {counted(data.sources, 'sensor')}"]
    if data.first and data.last:
        parts.append(f"{_to_the_minute(data.first)} to {_to_the_minute(data.last)}")
    else:
        parts.append("undated")
    if data.step:
        parts.append(f"every {duration(data.step)}")
    return ", ".join(parts)


def _to_the_minute(time: str) -> str:
    """Write an ISO 8601 time as the wall clock shows it."""
    return time[: len("YYYY-MM-DD hh:mm")].replace("T", " ")


def period(first: str, last: str) -> str:
    """Write the span between two ISO 8601 times, as in "from 2026-03-02 16:00 to 17:45"."""
    start, end = _to_the_minute(first), _to_the_minute(last)
    if start == end:
        return f"at {start}"
    date = start.partition(" ")[0]
    return f"from {start} to {end.removeprefix(f'{date} ')}"


def gaps(data: DataHealth) -> str:
    """Say how much of a table is missing."""
    if not data.missing:
        share = "none"
    elif data.missing >= 0.001:
        share = f"{data.missing:.1%}"
    else:
        share = "under 0.1%"
    lacking = "of the cells are blank" if data.kind == "history" else "of the fixes have no usable position"
    text = f"{share} {lacking}"
    if data.longest_gap and data.step and data.longest_gap > _LONG_GAP_STEPS * data.step:
        text += f"; the longest time between rows is {duration(data.longest_gap)}"
    return text


def verdict(submodular: Submodularity) -> str:
    """Write the verdict on the objective, with its reason or its counterexample."""
    witness = submodular.witness
    if witness is None:
        return f"{submodular.verdict} ({submodular.reason})"
    base = f"beside {', '.join(map(_probe, witness.base))}" if witness.base else "alone"
    before, after = _told_apart(witness.gain_before, witness.gain_after)
    gain = f"{_probe(witness.probe)} gains {before} {base}"
    return f"refuted ({gain}, and {after} once {_probe(witness.added)} is added)"


def _probe(name: ProbeName) -> str:
    return f"{name.sensor} at {name.time}" if name.time else name.sensor


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """Write two numbers with enough digits to differ."""
    for digits in range(_DIGITS, _MAX_DIGITS + 1):
        texts = f"{first:.{digits}g}", f"{second:.{digits}g}"
        if texts[0] != texts[1]:
            break
    return texts


def guarantee(promise: Guarantee | None, why_not: str | None) -> str:
    """Write the solver's guarantee, or why there is none."""
    if promise is None:
        return f"none: {why_not}" if why_not else "none"
    slack = f", less a slack of {rounded_up(promise.slack)} for sampling" if promise.slack else ""
    return f"at least {percent(promise.factor)} of the best plan's gain{slack}, by {promise.basis}"


def bound(plan: PlanRecord, proof: Certificate) -> str:
    """Write a certificate's bound, rounded away from the plan."""
    return rounded_up(proof.bound) if plan.aim == "maximize" else rounded_down(proof.bound)


def certificate(plan: PlanRecord) -> str:
    """Say how near the best possible plan this one is certified to be."""
    proof = plan.certificate
    if proof is None:
        return "none"
    if is_best(proof) and not plan.from_traces:
        return f"the best possible plan ({proof.method})"
    text = "no plan is better" if is_best(proof) else _certified(plan, proof)
    if plan.from_traces:
        text = f"under the model's chances, {text}"
    if proof.confidence:
        text += f", with {100 * proof.confidence:.10g}% confidence"
    return " ".join([f"{text}.", *remarks]) if (remarks := _certificate_remarks(proof)) else text


def is_best(proof: Certificate) -> bool:
    """Tell whether a certificate shows for certain that no plan is better."""
    return proof.ratio is not None and proof.ratio >= 1 - _OPTIMALITY_GAP and not proof.confidence


def is_loose(proof: Certificate) -> bool:
    """Tell whether a certificate leaves so much room that it could be mistaken for a poor plan."""
    return (proof.ratio or 0) < _LOOSE_RATIO


def _certificate_remarks(proof: Certificate) -> list[str]:
    """Return the sentences that say how a loose certificate is to be read, and how it can be tightened."""
    remarks = []
    if is_loose(proof):
        remarks.append("This is a cautious proof, and no estimate of how good the plan is.")
    if proof.can_tighten and (proof.ratio or 0) < _TIGHT_RATIO:
        remarks.append("`--certify` takes longer and may tighten it.")
    return remarks


def _certified(plan: PlanRecord, proof: Certificate) -> str:
    limit = {
        "maximize": "none is above",
        "minimize": "none is below",
        "least_cost": "none reaches the target for less than",
    }[plan.aim]
    claim = f"{limit} {bound(plan, proof)} ({proof.method})"
    if not proof.ratio:
        return f"of all plans, {claim}"
    if _is_ratio_of_gain(plan, proof):
        return f"at least {percent(proof.ratio)} of the best possible gain: {claim}"
    if plan.aim == "maximize":
        return f"at least {percent(proof.ratio)} of the best possible plan: {claim}"
    excess_percent = math.ceil(1000 * (1 / proof.ratio - 1)) / 10
    return f"at most {excess_percent:g}% above the best possible plan: {claim}"


def _is_ratio_of_gain(plan: PlanRecord, proof: Certificate) -> bool:
    """Tell whether the certified ratio is of the gain over the baseline, and not of the whole value or cost."""
    if not plan.baseline or plan.aim == "least_cost":
        return False
    if plan.aim == "minimize" and proof.ratio:
        # For an impact, the ratio is the lesser of a share of the gain and one of what is left.
        return proof.ratio < proof.bound / plan.value.high
    return True


def plan_facts(plan: PlanRecord) -> dict[str, str]:
    """Return the technical lines of a plan's summary, by their labels."""
    facts = {}
    if plan.goal:
        facts["Goal"] = plan.goal
    facts["Plan"] = counted(len(plan.probes), "probe")
    if plan.cost:
        facts["Plan"] += f" costing {money(plan.cost)}"
    if plan.stopped:
        facts["Plan"] += f"; {plan.stopped}"
    if plan.replay:
        facts["Validated"] = replayed(plan.replay, "held-out day")
        facts["Simple rules"] = simple_rules(plan.replay)
    elif plan.why_not_validated:
        facts["Validated"] = (
            f"nothing is validated: {plan.why_not_validated}. Later days may deliver much less."
        )
    facts["Model's value" if plan.from_traces else "Value"] = value(
        plan.value, plan.confidence, plan.from_traces
    )
    if plan.baseline:
        change = plan.value.estimate - plan.baseline
        verb = "adds" if change >= 0 else "takes off"
        facts["Baseline"] = (
            f"{number(plan.baseline)} with no probes, so the plan {verb} {number(abs(change))}"
        )
    if plan.remaining and plan.remaining.after is not None:
        facts[plan.remaining.quantity.capitalize()] = remaining(
            plan.remaining.quantity, plan.remaining.before, plan.remaining.after
        )
    on_history = plan.validated_on_history if plan.from_traces else plan.validated
    if on_history is not None:
        facts["On history" if plan.from_traces else "Validated"] = (
            f"{number(on_history)} on history held out from learning"
        )
    facts["Certificate"] = certificate(plan)
    facts["Submodular"] = verdict(plan.submodular)
    facts["Guarantee"] = guarantee(plan.guarantee, plan.why_no_guarantee)
    facts["Solver"] = f"{plan.solver}, {sum(plan.seconds.values()):.2f} s"
    return facts


def remaining(quantity: str, before: float | None, after: float) -> str:
    """Write what a plan leaves of a variance or of a misclassified share, and what there is without it."""
    written = (lambda share: f"{brief(100 * share)}%") if quantity == "misclassified" else number
    text = f"{written(after)} by the model"
    return text if before is None else f"{text}, against {written(before)} now"


def cross_validation(found: CrossValidation) -> str:
    """Write a survey's error on samples that were held out."""
    return (
        f"{number(found.rmse)} (root mean square) on held-out samples, against {number(found.rmse_of_mean)} for their "
        f"mean; 95% intervals held {found.coverage:.0%}"
    )


def fusion_facts(fusion: FusionRecord) -> dict[str, str]:
    """Return the lines of a fusion's summary, by their labels."""
    if fusion.critical is None:
        critical = f"none below {fusion.searched:.4g}"
    else:
        critical = f"a {fusion.kind} at {fusion.critical:.7f}"
    return {
        "Weight": f"{fusion.weight:.7f} on the second source",
        "Critical point": critical,
        "Even weight": f"{fusion.even:.7f}",
    }
