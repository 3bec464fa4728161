"""`campaign forget`: erase an owner from the ledger, and keep what was spent."""

import numpy as np

from csdsl.compiler.campaign.setting import Setting
from csdsl.data.pools.roster import listed_owners
from csdsl.data.tables.cells import quote, spell
from csdsl.diagnostics import Span, error, near_miss
from csdsl.results import ForgottenOwner
from csdsl.runtime.rounding import tidy


def forget(setting: Setting, owner: object) -> ForgottenOwner:
    """Erase an owner, who is never asked again. Doing so twice changes nothing."""
    ledger = setting.ledger
    name = spell(owner).encode(errors="replace").decode()
    n_probes, owed = ledger.account(name) if name else (0, 0.0)
    if not n_probes and not ledger.is_forgotten([name])[0]:
        _require_listed(setting, name)
    ledger.forget(name)
    setting.notes.add(
        "The spec's own tables, earlier copies of the ledger and the owner's page are yours to clear."
    )
    return ForgottenOwner(probes=n_probes, owed=tidy(owed))


def _require_listed(setting: Setting, owner: str) -> None:
    """Refuse an id that nobody has, so that a misspelt one is not reported as erased."""
    workspace = setting.latest_workspace()
    lists = [listed_owners(workspace, pool) for pool in workspace.spec.pools.values()]
    known = np.concatenate([[], *(owners for owners in lists if owners is not None)], dtype=object).tolist()
    if owner not in known:
        close = near_miss(owner, known)
        hint = (
            f"Did you mean {quote(close)}?" if close else "Give the owner's id as `campaign status` lists it."
        )
        message = f"neither {setting.ledger.name} nor the spec has an owner {quote(owner)}"
        raise error("unknown-id", message, hint, Span(setting.ledger.name))
