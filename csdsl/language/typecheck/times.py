"""The `time` block: zones, and a local start as an instant."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language import ir
from csdsl.language.catalog import limits
from csdsl.language.catalog.units import PERIODS
from csdsl.language.syntax import tree
from csdsl.language.typecheck.values import amount
from csdsl.language.wording import closest, quote, suggest

_KEYS_OF_SLOTS = ("start", "slots", "step", "zone")
_MOST_ZONE_PARTS = 3  # as in America/Argentina/Salta


def build_time(span: Span, settings: Mapping[str, ir.Expr]) -> ir.Time:
    """Build the `time` block from its checked settings, which are all constants."""
    constants = {key: value for key, value in settings.items() if isinstance(value, ir.Constant)}
    has_slots = any(key != "zone" for key in constants)
    required = _KEYS_OF_SLOTS if has_slots else ("zone",)
    if missing := [f"`{key}`" for key in required if key not in constants]:
        hint = "Give `zone` alone, or all of `start`, `slots`, `step` and `zone`."
        raise error("missing", f"`time` lacks {' and '.join(missing)}", hint, span)
    zone = find_zone(constants["zone"])
    if not has_slots:
        return ir.Time(span=span, zone=zone.key)
    start = unix_time(str(constants["start"].value), zone, constants["start"].span)
    slots = int(amount(constants["slots"]))
    step = amount(constants["step"])
    end_of_last_year = datetime(int(limits.LAST_YEAR.value) + 1, 1, 1, tzinfo=UTC).timestamp()
    if start + slots * step > end_of_last_year:
        raise limits.LAST_YEAR.refusal(span)
    time = ir.Time(span=span, zone=zone.key, start=start, slots=slots, step=step)
    if "end" not in constants:
        return time
    end = unix_time(str(constants["end"].value), zone, constants["end"].span)
    if end <= start:
        hint = "Give the first moment after the last slot, such as the next midnight."
        raise error("bad-value", "`end` must come after `start`", hint, constants["end"].span)
    return time.model_copy(update={"end": end})


def calendar_period(name: tree.Name) -> str:
    """Return the period that follows `per calendar`."""
    if name.text not in PERIODS:
        message = f"{quote(name.text)} is not a calendar period"
        raise error("unknown-name", message, suggest(name.text, PERIODS), name.span)
    return name.text


def find_zone(name: ir.Constant) -> ZoneInfo:
    """Return the time zone that has this IANA name."""
    text = str(name.value)
    # ZoneInfo recurses once for each part of a name, and takes a dot to start a part too.
    if len(text.split("/")) <= _MOST_ZONE_PARTS and "." not in text:
        with suppress(KeyError, ValueError, OSError, TypeError):
            return ZoneInfo(text)
    raise _unknown_zone(text, name.span)


def _unknown_zone(text: str, span: Span) -> CsdslError:
    zones = sorted(available_timezones())
    by_city = {zone.rpartition("/")[2]: zone for zone in zones}
    by_city_or_name = by_city | {zone: zone for zone in zones}
    if close := closest(text, by_city_or_name):
        hint = f'Did you mean "{by_city_or_name[close]}"?'
    else:
        hint = 'Use an IANA name, such as "Europe/Paris" or "UTC".'
    return error("unknown-name", f"there is no time zone {quote(text)}", hint, span)


def unix_time(text: str, zone: ZoneInfo, span: Span | None) -> float:
    """Convert a date and time to seconds since 1970. Without an offset, it is a local time in `zone`."""
    text = text.strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        hint = 'Write year, month, day and time, as in "2026-03-02 16:00".'
        raise error("bad-value", f"{quote(text)} is not a date and time", hint, span) from None
    limits.FIRST_YEAR.check(moment.year, span)
    if moment.tzinfo is not None:
        return moment.timestamp()
    # Where the clocks change, fold 0 reads a local time with the old offset and fold 1 with the new.
    local = moment.replace(tzinfo=zone)
    with_old_offset = local.timestamp()
    with_new_offset = local.replace(fold=1).timestamp()
    if with_new_offset < with_old_offset:
        message = f"{quote(text)} does not exist in {zone.key}: the clocks go forward past it"
        raise error("bad-value", message, "Start earlier or later.", span)
    if with_new_offset > with_old_offset:
        message = f"{quote(text)} happens twice in {zone.key}: the clocks go back over it"
        hint = f'Add the offset: "{local.isoformat(" ", "minutes")}" is the first.'
        raise error("bad-value", message, hint, span)
    return with_old_offset
