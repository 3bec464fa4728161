"""One pool's `pay` clauses as prices of its candidates, with its past probes counted in."""

from collections.abc import Iterator

import numpy as np

from csdsl.compiler.constraints.contracts import Ban, PoolTerms
from csdsl.compiler.constraints.periods import OwnerPeriods
from csdsl.core.constraints.linear import LinearConstraint, Prices, membership
from csdsl.data.pools.terms import Term
from csdsl.diagnostics import error
from csdsl.language.ir import Pay
from csdsl.runtime.arrays import Floats, Ints

# As a share of the pay: how far a pay curve may fall from one probe to the next, by rounding.
_PAY_TOLERANCE = 1e-12


def pay_prices(terms: PoolTerms, caps: list[LinearConstraint]) -> Iterator[tuple[Prices, Ban]]:
    """Yield, for each `pay` clause, what each further probe adds to an owner's pay, and what cannot be priced.

    A curve need have no valid value for counts that the `caps` rule out. A curve that takes over within the slots
    goes on counting from the probes before it. Unless it is flat, its prices would depend on how many those are.
    """
    for term in terms.current:
        if not isinstance(term.clause, Pay):
            continue
        groups, in_force = terms.group_by_period(term, term.clause.period)
        prices = _steps(terms, term, groups, caps)
        is_earlier = (groups.group_of >= 0) & ~in_force
        unpriced = np.isin(groups.group_of, groups.group_of[is_earlier]) & in_force
        if unpriced.any():
            unpriced[unpriced] = ~prices.is_flat[groups.group_of[unpriced]]
            prices = prices.of_members(in_force)
        if terms.candidates.reads_always and term.dates is not None:
            # A device has one curve for all of its readings.
            unpriced = (term.binds & (term.dates[0] > terms.times[0]))[terms.owners]
            prices = prices.of_members(in_force & ~unpriced)
        if unpriced.any():
            terms.mark_cautious(term)
        yield prices, Ban(unpriced, term.clause.span)


def _steps(terms: PoolTerms, term: Term, groups: OwnerPeriods, caps: list[LinearConstraint]) -> Prices:
    # Prices without steps, for the sizes and the starts of their groups.
    layout = Prices(np.zeros(0), groups.group_of, np.zeros(0))
    # Each group has a step for each of its candidates: its first probe, its second, and so on.
    group = layout.step_groups
    rank = np.arange(len(group)) - layout.starts[group]
    allowed = _most_allowed(layout, caps)[group]
    # The steps past the cap are never taken, and repeat the last that is allowed.
    planned_before = np.minimum(rank, allowed - 1)
    payable = allowed > 0
    counts = (groups.past_counts[group] + planned_before)[payable]
    answers = (groups.past_answers[group] + planned_before)[payable]
    steps = np.zeros(len(group))
    steps[payable] = _rises(terms, term, groups.owners[group][payable], counts, answers)
    return Prices(np.zeros(0), groups.group_of, steps)


def _rises(terms: PoolTerms, term: Term, owners: Ints, counts: Ints, answers: Ints) -> Floats:
    """Return what one more answered probe adds, and refuse a curve that falls or has no value."""
    after = term.pay(owners, counts + 1, answers + 1)
    rises = after - term.pay(owners, counts, answers)
    is_valid = rises >= -_PAY_TOLERANCE * np.abs(after)
    if not is_valid.all():
        first = is_valid.argmin()
        fault = "falls" if np.isfinite(rises[first]) else "has no value"
        message = f"the pay of {terms.terms.owners[owners[first]]!r} {fault} at probe {counts[first] + 1}"
        hint = "`pay` is the total for n probes, so it never falls. Mend it, or cap the probes."
        raise error("bad-pay", message, hint, term.clause.span)
    if term.counts_answers:
        none_answered = term.pay(owners, counts + 1, np.zeros_like(answers))
        if (
            np.fmax(term.pay(owners, counts + 1, answers), none_answered)
            > after + _PAY_TOLERANCE * np.abs(after)
        ).any():
            message = "this pays more for no answer than for one, so no budget could be sure to hold"
            raise error("bad-pay", message, "Let the total rise with `answers`.", term.clause.span)
    return np.maximum(rises, 0)


def _most_allowed(layout: Prices, caps: list[LinearConstraint]) -> Ints:
    """Return the most probes in each pay group: its size, or the least cap on a row that holds all of it."""
    most = layout.sizes.copy()
    group_members = membership(layout.groups).T
    for cap in caps:
        shared = (cap.members @ group_members).tocoo()
        holds_all = shared.data == layout.sizes[shared.col]
        np.minimum.at(most, shared.col[holds_all], cap.upper[shared.row[holds_all]].astype(int))
    return most
