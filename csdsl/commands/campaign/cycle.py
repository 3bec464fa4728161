"""`campaign next`: plan ahead from one slot, and commit that slot's probes."""

from contextlib import closing, suppress

import numpy as np

from csdsl.commands.campaign.pay import pay_before_answers, refuse_unsafe_pay
from csdsl.commands.preflight import note_unknown_terms, require_sound_contracts
from csdsl.compiler.builtins.demand import NoDemand
from csdsl.compiler.campaign.cycle_cache import CycleCache
from csdsl.compiler.campaign.feeds import read_feeds
from csdsl.compiler.campaign.problem import CycleModel
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.campaign.specs import polled_pools
from csdsl.compiler.sensors.candidates import candidate_costs
from csdsl.core.problem import Sampling, Selection
from csdsl.core.solvers.first_slot import choose_first_slot
from csdsl.core.solvers.random_plans import random_plan
from csdsl.data.ledger import database
from csdsl.data.ledger.book import Ledger, NewProbe, Slot
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Diagnostic, Infeasible, Span, error
from csdsl.language.ir import Total
from csdsl.results import CommittedProbe, SlotProbes
from csdsl.runtime.memory import require_memory
from csdsl.runtime.rounding import tidy

_SCENARIOS = 16
_NOBODY_ALLOWED = "The contracts' hours and limits, and the budgets, allow no probe in this slot."


def next_probes(setting: Setting, now: float, positions: object | None, online: object | None) -> SlotProbes:
    """Return the probes of the slot that holds this Unix time, after committing them if that is still to do."""
    ledger = setting.ledger
    grid = setting.grid
    clock = setting.base.clock
    holder = ledger.slot_before(now)
    if holder and now < holder.until:
        setting.notes.add(
            "This slot was committed before. These are the same probes, and nothing more is spent."
        )
        return _committed(setting, holder)

    number = grid.number_at(now)
    start = grid.start_of(number)
    last = ledger.slot_before()
    if last and now < last.start:
        message = f"the slot of {clock.text(now)} has passed, as {ledger.name} has one from {clock.text(last.start)}"
        raise error(
            "slot-passed", message, "Give a later time, or check this machine's clock.", Span(ledger.name)
        )
    if why_idle := _why_idle(setting, start, now, last):
        setting.notes.add(f"{why_idle}, so nobody is asked.")
        return SlotProbes(slot=clock.text(start), probes=[])

    feeds = read_feeds(setting.base, positions, online, start + grid.step)
    workspace = setting.workspace_at(start, newcomers=feeds.ids_by_pool(setting.base))
    _require_sound_terms(workspace)
    feeds.note_strangers(workspace)
    note_unknown_terms(workspace)
    slot = Slot(start, start + grid.step, duty=0.0)
    probes: list[NewProbe] = []
    if any(len(workspace.roster(pool.name)) for pool in polled_pools(setting.spec)):
        model = CycleModel(CycleCache(setting, workspace, feeds, now))
        probes = _priced(model, _choose(model, number))
        slot = slot._replace(duty=model.pace.duty)
    ledger.commit_slot(slot, probes)
    ledger.drop_unread_tallies()
    return _committed(setting, slot)


def rehearse(base: Workspace) -> None:
    """Build the campaign's first slot on an empty ledger, so that any fault of the spec or its data is raised."""
    with closing(database.in_memory()) as connection:
        setting = Setting(base, Ledger(connection, "the ledger"))
        grid = setting.grid
        workspace = setting.workspace_at(grid.start)
        _require_sound_terms(workspace)
        feeds = read_feeds(base, None, None, grid.start + grid.step)
        with suppress(NoDemand):
            _ = CycleModel(CycleCache(setting, workspace, feeds, grid.start)).problem


def _require_sound_terms(workspace: Workspace) -> None:
    require_sound_contracts(workspace)
    refuse_unsafe_pay(workspace)


def _why_idle(setting: Setting, start: float, now: float, last: Slot | None) -> str | None:
    """Say why the slot that starts then is none of the campaign's, if it is not."""
    grid = setting.grid
    text = setting.base.clock.text
    if start < grid.start:
        return f"The campaign starts at {text(grid.start)}"
    if now >= grid.end:
        return f"The campaign has ended at {text(grid.end)}"
    if last and start < last.until:
        return "The slots have been moved, and this one overlaps the last that was committed"
    return None


def _choose(model: CycleModel, slot_number: int) -> Selection:
    """Return the first slot's probes."""
    feasible_set = model.feasible_set
    spec = model.cache.spec
    if feasible_set.completion(()) is None:
        minimums = [
            each.span for each in spec.constraints if isinstance(each, Total) and each.relation != "<="
        ]
        message = "the contracts, the budgets and the sensors on duty leave too few probes for this slot"
        hint = "Lower the minimum, or run the campaign only when it can be met."
        raise Infeasible(Diagnostic("infeasible", message, hint, minimums[0]))
    if not feasible_set.allowed(()).any():
        model.cache.workspace.notes.add(_NOBODY_ALLOWED)
        return ()
    if spec.options.solver == "random":
        return random_plan(feasible_set.only_now(), spec.options.seed, slot_number)
    try:
        problem = model.problem
    except NoDemand:
        model.cache.workspace.notes.add("There is no demand in the slots ahead, so nobody is asked.")
        return ()
    needed = problem.objective.memory_bytes(_SCENARIOS, feasible_set.max_size)
    hint = "Limit the count or the cost more tightly, or look fewer `slots` ahead."
    require_memory(needed, f"a search for up to {feasible_set.max_size:,} probes", hint, Span(spec.file))
    return choose_first_slot(problem, Sampling(_SCENARIOS, spec.options.seed, slot_number, stratified=True))


def _priced(model: CycleModel, plan: Selection) -> list[NewProbe]:
    """Return the plan's probes as the ledger keeps them."""
    if not model.feasible_set.feasible(plan) and plan:
        raise RuntimeError("csdsl chose probes that break a limit, and withholds them")
    cache = model.cache
    chosen = np.array(plan, int)
    charges = model.feasible_set.pricing.charges(chosen)
    probes: dict[int, NewProbe] = {}
    for each in model.candidates.pools:
        places = np.flatnonzero((chosen >= each.indices.start) & (chosen < each.indices.stop))
        own = chosen[places] - each.start
        sensors = each.sensors[own]
        owners = each.roster.owner_of[sensors]
        prices = candidate_costs(each, cache.workspace.clock)[own]
        quoted = charges[places] - prices
        pay = pay_before_answers(cache, each.pool, owners, quoted)
        forecast = cache.forecast(each.pool)
        for row, (place, sensor) in enumerate(zip(places.tolist(), sensors.tolist(), strict=True)):
            bits = float(forecast.bits[sensor])
            probes[place] = NewProbe(
                pool=each.pool.name,
                sensor=each.roster.sensors[sensor],
                owner=each.roster.owners[owners[row]],
                price=tidy(prices[row]),
                quoted=tidy(quoted[row]),
                pay=tidy(pay[row]),
                chance=float(forecast.expected[sensor]),
                bits=None if np.isnan(bits) else bits,
            )
    return [probes[place] for place in sorted(probes)]


def _committed(setting: Setting, slot: Slot) -> SlotProbes:
    """Return what the ledger has for a slot, but for the probes of owners who have been forgotten since."""
    time = setting.base.clock.text(slot.start)
    probes = [
        CommittedProbe(
            id=row.id,
            pool=row.pool,
            sensor=row.sensor,
            owner=row.owner,
            time=time,
            cost=tidy(row.price + row.quoted),
        )
        for row in setting.ledger.probes(slot.start, slot.until).itertuples()
        if row.owner
    ]
    return SlotProbes(slot=time, probes=probes)
