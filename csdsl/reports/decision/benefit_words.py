"""A plan's benefit in plain words: the result, how it compares with simple rules, and how it was tested."""

from csdsl.diagnostics import counted
from csdsl.reports.decision.nouns import with_unit
from csdsl.reports.words import BRIEF_DIGITS, brief
from csdsl.results import Benefit, Evaluation, PlanRecord, Replay

_MAX_DIGITS = 6  # with which the figures with and without the plan are told apart
_LEAST_LEAD = 0.01  # A plan that is ahead by a smaller share is about as good.
_MODELS_OWN = "The figures are the model's own, and hold as far as the spec is right."


def amount(benefit: Benefit, figure: float) -> str:
    """Write one of the benefit's figures, with its unit."""
    digits = _telling_digits(benefit)
    if benefit.is_share:
        return f"{brief(100 * figure, digits)}%"
    return with_unit(brief(figure, digits), benefit.unit)


def _telling_digits(benefit: Benefit) -> int:
    """Return the fewest digits at which the figures with and without the plan differ."""
    for digits in range(BRIEF_DIGITS, _MAX_DIGITS + 1):
        if benefit.before is None or brief(benefit.before, digits) != brief(benefit.after, digits):
            return digits
    return BRIEF_DIGITS


def context(benefit: Benefit, without: str) -> str:
    """Give the figures that follow the plan's own. `without` is a phrase such as "with no stations"."""
    phrases = []
    if benefit.unread is not None:
        phrases.append(f"or {amount(benefit, benefit.unread)} at the unread sites alone")
    if benefit.before:
        phrases.append(f"against {amount(benefit, benefit.before)} {without}")
    return ", ".join(phrases)


def result(benefit: Benefit, without: str) -> str:
    """Give the plan's figure, and those that put it in context."""
    parts = [f"{benefit.label}: {amount(benefit, benefit.after)}", context(benefit, without)]
    return f"{', '.join(filter(None, parts))}."


def subject(benefit: Benefit) -> str:
    """Name the plan's figure within a sentence."""
    return {"error": "the plan's error", "misclassified": "the plan's share"}.get(
        benefit.quantity, "the plan's figure"
    )


def lead(benefit: Benefit, rival: float, is_clear: bool | None = True) -> str:
    """Say how far the plan is ahead of a rival. `is_clear` is None if held-out days cannot tell the two apart."""
    margin = rival - benefit.after if benefit.less_is_better else benefit.after - rival
    if margin <= 0 or is_clear is False:
        return "no better"
    if is_clear is None:
        return "not clearly better"
    if rival <= 0:
        return "better"
    if margin < _LEAST_LEAD * rival:
        return "about the same"
    if benefit.less_is_better:
        return f"about {margin / rival:.0%} lower"
    return f"about {benefit.after / rival:.2f} times as high"


def leads(replay: Replay | None, benefit: Benefit) -> dict[str, tuple[float, str]]:
    """Return each simple rule's figure and the plan's lead over it, by the rule's name."""
    rules = {
        "Random choice": (benefit.random, replay.beats_random if replay else True),
        "Busiest vehicles": (benefit.busiest, replay.beats_busiest if replay else True),
    }
    return {
        name: (figure, lead(benefit, figure, is_clear))
        for name, (figure, is_clear) in rules.items()
        if figure is not None
    }


def facts(benefit: Benefit, replay: Replay | None, without: str) -> dict[str, str]:
    """Return the result and the simple rules' figures as lines of a summary, by their labels."""
    lines = {"Result": result(benefit, without)}
    for rule, (figure, how_far_ahead) in leads(replay, benefit).items():
        lines[rule] = f"{amount(benefit, figure)}; {subject(benefit)} is {how_far_ahead}."
    return lines


def tested(plan: PlanRecord, benefit: Benefit) -> str:
    """Say whether the figures come from data that the plan was not made from."""
    if benefit.basis == "history":
        text = "Yes. The method planned from the first two thirds of the history, and the figures are from the rest."
        text += _untested_sites(benefit)
    elif plan.replay:
        text = f"Yes, on {counted(plan.replay.days, 'recorded day')} that the planning had not seen."
        text += _from_day_to_day(plan.replay, benefit)
    else:
        text = _untested(plan, benefit)
    if benefit.misses_target:
        text += " On that data it missed the target, so ask for one that leaves room."
    return text


def tested_later(evaluation: Evaluation) -> str:
    """Say which data the figures of an evaluation come from."""
    benefit = evaluation.benefit
    if replay := evaluation.delivered:
        return f"On {counted(replay.days, 'later day')}.{_from_day_to_day(replay, benefit)}"
    if evaluation.error:
        return f"On the test history.{_untested_sites(benefit)}"
    return f"No. {_MODELS_OWN}"


def _untested_sites(benefit: Benefit) -> str:
    if not benefit.untested_sites:
        return ""
    return f" The figures leave out {counted(benefit.untested_sites, 'site')} with no values there."


def _from_day_to_day(replay: Replay, benefit: Benefit) -> str:
    text = ""
    if benefit.day_range:
        low, high = (amount(benefit, end) for end in benefit.day_range)
        text += (
            f" They gave {low} and {high}."
            if replay.days == 2
            else f" 95% of days should give {low} to {high}."
        )
    if benefit.quantity == "error":
        text += " That tests where the vehicles go; how the phenomenon varies is as the spec says."
    return text


def _untested(plan: PlanRecord, benefit: Benefit) -> str:
    if plan.why_not_validated:
        return f"No: {plan.why_not_validated}. Later days may deliver much less."
    if plan.validated is not None:
        return (
            f"In part. The figures are the model's own. On held-out history the method removed {plan.validated:.0%} "
            f"of the variance, where the model expects {plan.value.estimate:.0%}."
        )
    if survey := benefit.survey:
        errors = [with_unit(brief(error), benefit.unit) for error in (survey.rmse, survey.rmse_of_mean)]
        return (
            f"In part. The figures are the model's own. At samples that it had not seen, the model was off by "
            f"{errors[0]}, where a plain mean was off by {errors[1]}."
        )
    return f"No. {_MODELS_OWN}"
