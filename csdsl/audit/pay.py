"""What each probe adds to its owner's pay."""

import numpy as np

from csdsl.arrays import Bools, Floats, Ints, blocks
from csdsl.audit.phrases import run_starts
from csdsl.audit.probes import Probes
from csdsl.data.cells import quote
from csdsl.data.terms import Term, Terms
from csdsl.data.times import DAY
from csdsl.diagnostics import error
from csdsl.ir.nodes import Gap, Pay, Quota

_CURVE_LENGTH = 1000
_LONGEST = {None: np.inf, "day": DAY + 3600, "week": 7 * DAY + 3600, "month": 31 * DAY + 3600}
# How many of a quota's periods meet one of the pay's, where that is more than one.
_OVERLAPS = {("day", "week"): 7, ("day", "month"): 31, ("week", "month"): 6, ("month", "week"): 2}


def paying(terms: Terms) -> list[Term]:
    return [term for term in terms.clauses if isinstance(term.clause, Pay)]


def most_probes(terms: Terms, pay: Term) -> Floats:
    """For each owner, a count that their clauses let no period of the pay exceed."""
    assert isinstance(pay.clause, Pay)
    most, period = np.full(len(terms.owners), pay.cap, dtype=float), pay.clause.period
    for term in terms.clauses:
        if not isinstance(term.clause, Quota | Gap):
            continue
        window = term.values.get("window", term.values.get("duration"))
        with np.errstate(divide="ignore", invalid="ignore"):
            if window is not None:
                times = np.ceil(_LONGEST[period] / window)
            elif counted_in := getattr(term.clause, "period", None):
                times = _OVERLAPS.get((counted_in, period), 1) if period else np.inf
            else:
                times = 1
            most = np.where(term.binds, np.fmin(most, term.values.get("limit", 1) * times), most)
    return most


def _falls(totals: Floats, before: Floats) -> Bools:
    return ~(totals >= before - 1e-9 * np.abs(before))


def _refuse(terms: Terms, term: Term, owners: Ints, counts: Ints) -> None:
    if len(owners):
        message = f"the pay of {quote(terms.owners[owners[0]])} falls or has no value at n = {counts[0]}"
        hint = "Write the total for n probes, which never falls, or cap n with `at most`."
        raise error("bad-pay", message, hint, term.clause.span)


def check_curves(terms: Terms) -> None:
    """Refuse a curve that falls within the counts that an owner's clauses allow."""
    for term in paying(terms):
        owners = np.flatnonzero(term.binds & ~term.blank)
        most = np.minimum(most_probes(terms, term), _CURVE_LENGTH)
        alike = np.column_stack([most, *term.values.values()])[owners]
        owners = owners[np.sort(np.unique(alike, axis=0, return_index=True)[1])]
        counts = np.arange(int(most[owners].max(initial=0)) + 1)
        for some in blocks(len(owners), len(counts)):
            who = owners[some, None]
            totals = term.pay(who, counts)
            rows, before = np.nonzero(_falls(totals[:, 1:], totals[:, :-1]) & (counts[1:] <= most[who]))
            _refuse(terms, term, who[rows, 0], before + 1)


def prices(probes: Probes) -> Floats:
    """0 where no clause pays, and NaN where a blank hides the amount.

    A plan's probes come after all of `past`; a log's take their place in time.
    """
    terms, found = probes.setting.terms, np.zeros(len(probes))
    for term in paying(terms):
        assert isinstance(term.clause, Pay)
        hidden = term.doubtful | term.blank | (term.binds & probes.lacks_times & bool(term.clause.period))
        found[probes.spread(hidden)] = np.nan
        order = np.flatnonzero(probes.spread(term.binds & ~hidden))
        after_past = probes.new & probes.spread(probes.lacks_times | probes.setting.plan)
        keys = (2 * probes.periods(term.clause.period) + after_past)[order]
        if (keys[1:] < keys[:-1]).any():
            moved = np.argsort(keys, kind="stable")
            order, keys = order[moved], keys[moved]
        starts = np.flatnonzero(run_starts(keys >> 1))
        owners = probes.owner[order]
        counts = np.arange(1, len(order) + 1) - np.repeat(starts, np.diff(starts, append=len(order)))
        totals = term.pay(owners, counts)
        before = np.roll(totals, 1)
        before[starts] = 0
        steps = totals - before
        # Past what the clauses allow, which is a breach already, the curve may stop but takes nothing back.
        wrong = np.flatnonzero(~(steps >= 0))
        agreed = _falls(totals[wrong], before[wrong]) & (
            counts[wrong] <= most_probes(terms, term)[owners[wrong]]
        )
        _refuse(terms, term, owners[wrong[agreed]], counts[wrong[agreed]])
        steps[wrong] = 0
        found[order] = steps
    return found


def tidy(amount: float) -> float:
    """Without the rounding errors of a long sum."""
    return float(f"{amount:.12g}")


def owed(probes: Probes, price: Floats) -> dict[str, float]:
    """For each owner who was probed and whom a clause pays a known amount."""
    terms = probes.setting.terms
    totals = np.bincount(probes.owner, np.where(probes.new, price, 0), len(terms.owners))
    paid = is_paid(terms) & (probes.per_owner(~probes.new) < probes.sizes) & ~np.isnan(totals)
    return dict(zip(terms.owners[paid], totals[paid].tolist(), strict=True))


def is_paid(terms: Terms) -> Bools:
    return sum((term.binds | term.doubtful for term in paying(terms)), np.zeros(len(terms.owners))) > 0
