"""The times and durations that are handed to a method, as seconds."""

import math
import re
from datetime import datetime, timedelta
from numbers import Real
from zoneinfo import ZoneInfo

from csdsl.diagnostics import Span, error
from csdsl.language.catalog import limits
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Constant
from csdsl.language.load import load_text
from csdsl.language.typecheck.times import unix_time

_UNIX_TIME = re.compile(r"[0-9]{9,10}(\.[0-9]*)?")
_END_OF_TIME = datetime(int(limits.LAST_YEAR.value) + 1, 1, 1, tzinfo=ZoneInfo("UTC")).timestamp()


def unix_seconds(moment: object, zone: str | None) -> float:
    """Convert a text, a datetime or a Unix time. One without an offset is a local time in the zone."""
    if isinstance(moment, Real) or _UNIX_TIME.fullmatch(str(moment).strip()):
        seconds = float(moment if isinstance(moment, Real) else str(moment))
    else:
        seconds = unix_time(str(moment), ZoneInfo(zone or "UTC"), Span("the time given"))
    if not 0 <= seconds < _END_OF_TIME:
        raise error("bad-call", "the time is not between 1970 and 2200", "Give a Unix time in seconds.")
    return seconds


def duration_seconds(duration: object) -> float:
    """Convert a text such as "15 min", a timedelta, or a number of seconds."""
    seconds = math.nan
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, Real):
        seconds = float(duration)
    elif duration == "0":
        seconds = 0.0
    elif isinstance(duration, str):
        value = load_text("param delay = 0 s", {"delay": duration}).parameters["delay"]
        assert isinstance(value, Constant) and value.type is Type.DURATION
        seconds = float(value.value)
    if not 0 <= seconds < math.inf:
        raise error("bad-call", "the delay must be a duration of 0 or more", 'Write it as "15 min".')
    return seconds
