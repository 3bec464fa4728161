"""Pay that goes by `answers`, which changes as they come in. All other pay is settled when a probe is committed.

A probe has a `pay` by the answers so far, and `held` is what it would add if every open probe were answered.
Budgets count the second, so they hold whatever comes back.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from csdsl.compiler.campaign.cycle_cache import CycleCache
from csdsl.compiler.campaign.earlier import ledger_past
from csdsl.compiler.campaign.specs import polled_pools
from csdsl.compiler.constraints.past import PastProbes, past_probes
from csdsl.compiler.constraints.past_pay import past_pay
from csdsl.data.ledger.book import Ledger
from csdsl.data.pools.terms import Terms
from csdsl.data.tables.cells import pick
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Pay, Pool
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.rounding import tidy

_TOLERANCE = 1e-9  # relative
_ANSWERS_CHECKED = 32
_OWNERS_CHECKED = 256


def pay_before_answers(cache: CycleCache, pool: Pool, owners: Ints, quoted: Floats) -> Floats:
    """Return what new probes of these owners earn while they are open. `quoted` is what they earn if answered."""
    workspace = cache.workspace
    terms = workspace.terms(pool.name)
    if not terms.counts_answers or not len(owners):
        return quoted
    assert workspace.clock.starts is not None
    ones = np.ones(len(owners), int)
    new = PastProbes(owners, -ones, ones * workspace.clock.starts[0], counts=ones, answers=ones * 0)
    earlier = past_probes(workspace, workspace.roster(pool.name)).followed_by(cache.ledger_past(pool).so_far)
    earlier = earlier.take(np.isin(earlier.owners, owners))
    return past_pay(terms, workspace.clock, earlier.followed_by(new))[-len(owners) :]


@contextmanager
def repricing(workspace: Workspace, ledger: Ledger, pool: Pool, probes: pd.DataFrame) -> Iterator[None]:
    """Bring the pay up to date after the block has stored what came back for these of the pool's probes.

    A curve need not be straight, so an answer can change what the owner's later probes add. If the terms no longer
    give the pay that is stored, they have been edited since, and each probe keeps what it was promised.
    """
    terms = workspace.terms(pool.name, np.unique(probes["owner"]))
    since = float(probes["time"].min())
    was_unchanged = None
    if terms.counts_answers:
        before = _by_terms(workspace, ledger, pool, terms, since)
        agrees = np.isclose(before[["held", "pay"]], before[["new_held", "new_pay"]], rtol=_TOLERANCE, atol=0)
        was_unchanged = ~before["owner"].isin(before["owner"][~agrees.all(axis=1)]).to_numpy()
    yield
    if was_unchanged is None:
        after = ledger.probes_with_ids(probes["id"].tolist()).assign(new_held=np.nan, new_pay=np.nan)
        was_unchanged = np.zeros(len(after), bool)
    else:
        after = _by_terms(workspace, ledger, pool, terms, since)
    stored = after[["held", "pay"]].to_numpy()
    is_recorded = after["id"].isin(probes["id"]).to_numpy()
    promised = np.where(after["answered"] == 1, after["held"], after["pay"])
    amounts = np.where(is_recorded[:, None], promised[:, None], stored)
    amounts[was_unchanged] = after[["new_held", "new_pay"]].to_numpy()[was_unchanged]
    changed = np.flatnonzero(~np.isclose(amounts, stored, rtol=_TOLERANCE, atol=0).all(axis=1))
    ids = after["id"].to_numpy()
    ledger.store_pay((tidy(amounts[row, 0]), tidy(amounts[row, 1]), int(ids[row])) for row in changed)


def _by_terms(workspace: Workspace, ledger: Ledger, pool: Pool, terms: Terms, since: float) -> pd.DataFrame:
    """Return these owners' probes since a time, with the `new_held` and the `new_pay` that the terms give them."""
    clock = workspace.clock
    roster = workspace.roster(pool.name)
    own = past_probes(workspace, roster)
    own = own._replace(owners=pick(terms.index(roster.owners), own.owners, -1))
    own = own.take(own.owners >= 0)
    if_answered, so_far, single = ledger_past(ledger, clock, pool.name, terms, since, since)
    held, pay = (
        past_pay(terms, clock, own.followed_by(past))[-len(single) :] for past in (if_answered, so_far)
    )
    return single.assign(new_held=held, new_pay=pay)


def refuse_unsafe_pay(workspace: Workspace) -> None:
    """Refuse pay under which a missing answer in one period could make an answer in the next one dearer."""
    periods = {total.period for total in workspace.spec.calendar_totals if total.measure == "cost"}
    for pool in polled_pools(workspace.spec):
        for term in workspace.terms(pool.name).current:
            clause = term.clause
            if not (isinstance(clause, Pay) and term.counts_answers):
                continue
            if clause.period == "day" or periods <= {clause.period}:
                continue
            owners = np.flatnonzero(term.binds & ~term.blank)[:_OWNERS_CHECKED, None]
            count = int(min(term.cap, _ANSWERS_CHECKED))
            totals = term.pay(owners, np.array(count), np.arange(count + 1))
            if (np.diff(totals, 2) < -_TOLERANCE * np.abs(totals[:, 2:])).any():
                message = (
                    "what an answer costs would depend on earlier periods' answers, which may never come"
                )
                hint = "Restart the pay with the budget's own period, or pay later answers no less than earlier ones."
                raise error("unsupported", message, hint, clause.span)
