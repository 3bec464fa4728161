"""What to do, in a sentence for each pool."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from csdsl.commands.decision.actions import Action
from csdsl.diagnostics import counted
from csdsl.reports.decision.nouns import Noun, noun_of

if TYPE_CHECKING:
    from csdsl.commands.decision.actions import PlanActions, PoolActions
    from csdsl.language.ir import Spec


def instructions(spec: Spec, actions: PlanActions) -> list[str]:
    """Return the sentences. There is none for a pool that the plan leaves as it is."""
    nouns = {name: noun_of(spec, pool) for name, pool in spec.pools.items()}
    n_pools_alike = Counter((nouns[name], pool.installed) for name, pool in spec.pools.items())
    is_any_there = bool(actions.installed) or any(each.is_existing.any() for each in actions.pools)

    def sentence(pool: str, text: str) -> str:
        is_ambiguous = n_pools_alike[nouns[pool], spec.pools[pool].installed] > 1
        return f"{text} (pool {pool})." if is_ambiguous else f"{text}."

    sentences = []
    for each in actions.pools:
        pool = each.roster.pool.name
        texts = [_keep_and_close(each, nouns[pool]), _use(each, nouns[pool], is_any_there)]
        sentences += [sentence(pool, text) for text in texts if text]
    for roster, working in actions.installed:
        verb = "stays" if len(working) == 1 else "stay"
        if len(working):
            installed = nouns[roster.pool.name].counted(len(working), "installed")
            sentences.append(sentence(roster.pool.name, f"The {installed} {verb}"))
    return sentences


def _keep_and_close(each: PoolActions, noun: Noun) -> str:
    n_kept, n_closed = len(each.kept), len(each.closed)
    existing = noun.counted(n_kept + n_closed)
    if n_kept and n_closed:
        return f"Keep {n_kept:,} of the {existing}; the other {n_closed:,} can close"
    if n_closed:
        return f"The {existing} can close"
    return f"Keep the {existing}" if n_kept else ""


def _use(each: PoolActions, noun: Noun, is_any_there: bool) -> str:
    """Say what to do with the chosen sensors, beyond keeping them."""
    n_probes, n_chosen = len(each.probed), len(each.chosen)
    if not n_probes:
        return ""
    all_of_them = f"the {noun.counted(len(each.roster))}"
    chosen = all_of_them if n_chosen == len(each.roster) else f"{n_chosen:,} of {all_of_them}"
    match each.action:
        case Action.PLACE:
            n_added = n_probes - len(each.kept)
            if not n_added:
                return ""
            return f"Add {noun.counted(n_added, 'new')}" if is_any_there else f"Place {noun.counted(n_added)}"
        case Action.SAMPLE:
            return f"Take {noun.counted(n_probes, 'more')}"
        case Action.EQUIP:
            return f"Equip {chosen}"
        case Action.SEARCH if n_probes == n_chosen:
            return f"Search {noun.counted(n_chosen)}"
        case Action.SEARCH:
            return f"Make {counted(n_probes, 'search', 'searches')} of {noun.counted(n_chosen)}"
        case Action.ASK if n_probes == n_chosen:
            return f"Ask {chosen} for a reading"
        case Action.ASK:
            return f"Send {counted(n_probes, 'request')} to {chosen}"
