"""`campaign status`: spending against each budget, answers, and what each owner is owed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.commands.predict import SiteEstimates
from csdsl.commands.preflight import note_unknown_terms
from csdsl.compiler.campaign.budgets import membership_of, used_before_ledger
from csdsl.compiler.campaign.cycle_cache import learned_prior, ledger_readings
from csdsl.compiler.campaign.earlier import period_around
from csdsl.compiler.campaign.places import answered_probes
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.campaign.specs import polled_pools
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.compiler.phenomena.build import field_after
from csdsl.compiler.phenomena.prediction import estimates_of
from csdsl.compiler.phenomena.process import Process
from csdsl.compiler.phenomena.readings import NO_READINGS, Readings
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.data.ledger.book import ALL_TIME, PLACE_COLUMNS
from csdsl.data.ledger.schema import format_name
from csdsl.data.ledger.sheet import log_sheet
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Total
from csdsl.results import BudgetUse, CampaignStatus, OwnerAccount
from csdsl.runtime.rounding import tidy

# A day's estimates cover at most so many of its latest slots, and take at most so many of the latest readings.
_MOST_SLOTS = 96
_MOST_READINGS = 3_000
_LEAST_CORRELATION = 1e-3


class DayEstimates(NamedTuple):
    """The estimates of the last day, or why there are none."""

    estimates: SiteEstimates | None
    why_none: str = ""
    # The root mean square of the estimates' standard deviations: with the ledger's readings, and with none.
    error: float | None = None
    error_without: float | None = None


def status(setting: Setting) -> CampaignStatus:
    """Sum up the ledger."""
    probes = setting.ledger.probes()
    slots = setting.ledger.slots_since(ALL_TIME)
    clock = setting.base.clock
    workspace = setting.latest_workspace()
    note_unknown_terms(workspace)
    is_answered = probes["answered"] == 1
    accounts = (
        probes.assign(answered=is_answered)
        .groupby("owner")
        .agg(probes=("id", "size"), answered=("answered", "sum"), owed=("pay", "sum"))
    )
    return CampaignStatus(
        format=format_name(),
        first_slot=clock.text(slots[0].start) if slots else None,
        last_slot=clock.text(slots[-1].start) if slots else None,
        probes=len(probes),
        answered=int(is_answered.sum()),
        open=int(probes["answered"].isna().sum()),
        answer_rate=float(is_answered.mean()) if len(probes) else None,
        breaches=int(probes["breach"].sum()),
        cost=tidy((probes["price"] + probes["pay"]).sum()),
        budgets=[use for total in workspace.spec.budgets for use in _uses(workspace, total, probes)],
        owners=[
            OwnerAccount(owner=row.Index, probes=row.probes, answered=row.answered, owed=tidy(row.owed))
            for row in accounts.itertuples()
            if row.Index
        ],
        paid_to_forgotten=tidy(accounts["owed"].get("", 0.0)),
    )


def _uses(workspace: Workspace, total: Total, probes: pd.DataFrame) -> list[BudgetUse]:
    """Return a budget's use in each of its periods and groups that has a probe, and in the last slot's period."""
    clock = workspace.clock
    assert clock.starts is not None
    counts, groups = membership_of(workspace, total, probes, probes["time"].to_numpy())
    is_cost = total.measure == "cost"
    rows = pd.DataFrame(
        {
            "time": probes["time"],
            "group": pd.Series(groups, probes.index, object),
            "spent": probes["price"] + probes["pay"] if is_cost else 1.0,
            "held": probes["held"] - probes["pay"] if is_cost else 0.0,
        }
    )[counts]
    in_every_group = rows[rows["group"].isna()][["spent", "held"]].sum()
    if total.per is None:
        rows = pd.concat(
            [rows, pd.DataFrame({"time": clock.starts[:1], "group": "", "spent": 0.0, "held": 0.0})]
        )
    else:
        rows = rows[rows["group"] != ""]
    periods = period_numbers(clock.local(rows["time"].to_numpy()), total.period) if total.period else 0
    sums = (
        rows.assign(period=periods)
        .groupby(["period", "group"])
        .agg({"time": "min", "spent": "sum", "held": "sum"})
    )
    sums["spent"] += in_every_group["spent"] + used_before_ledger(
        Candidates(workspace), total, sums["time"].to_numpy()
    )
    sums["held"] += in_every_group["held"]
    return [
        BudgetUse(
            budget=total.span.one_line,
            period=_date(workspace, period_around(clock, row.time, total.period)[0])
            if total.period
            else None,
            group=row.Index[1] or None,
            limit=total.limit,
            spent=tidy(row.spent),
            held=tidy(row.held),
            left=max(0.0, tidy(total.limit - tidy(row.spent + row.held))),
        )
        for row in sums.itertuples()
    ]


def _date(workspace: Workspace, time: float) -> str:
    return workspace.clock.text(time).partition("T")[0]


def log_frame(setting: Setting) -> pd.DataFrame:
    """Return the ledger as a log that others may read. A position that has since become private is left out."""
    probes = setting.ledger.probes()
    workspace = setting.latest_workspace()
    sheet = log_sheet(probes, setting.ledger.name)
    log = workspace.log_of(workspace.reader.table(sheet, {}, None))
    frame = sheet.cells.set_axis(sheet.columns, axis=1)
    is_private = frame["probe"].isin(log.lines[log.private])
    for column in set(frame).intersection(["value", *PLACE_COLUMNS]):
        frame[column] = frame[column].mask(is_private)
    distinct, positions = np.unique(probes["time"].to_numpy(), return_inverse=True)
    frame["time"] = np.array(workspace.clock.texts(distinct), object)[positions]
    return frame.astype({"answered": "Int64", "breach": int})


def day_estimates(setting: Setting) -> DayEstimates:
    """Estimate the phenomenon in the slots of the last committed slot's day, up to that one."""
    last = setting.ledger.slot_before()
    if last is None or not setting.spec.phenomena:
        return DayEstimates(None)
    grid = setting.grid
    day_start, _ = period_around(setting.base.clock, last.start, "day")
    final = grid.number_at(last.start)
    first = max(grid.number_at(setting.ledger.slots_since(day_start)[0].start), final + 1 - _MOST_SLOTS)
    # Consent and zones are those of the last slot.
    latest = setting.latest_workspace()
    probes = setting.ledger.latest_probes(_MOST_READINGS)
    by_pool = {
        pool.name: answered_probes(latest, latest.roster(pool.name), probes)
        for pool in polled_pools(latest.spec)
    }
    (phenomenon,) = setting.spec.phenomena.values()
    readings = ledger_readings(latest, phenomenon, by_pool)

    workspace = setting.workspace_at(grid.start_of(first), slots=final + 1 - first)
    prior = learned_prior(setting, latest, phenomenon)
    if prior.mean is None:
        return DayEstimates(
            None, f"There are no estimates, since `{phenomenon.name}` has no `mean` or `history`."
        )
    used = pd.concat(by_pool.values())
    used = used[used["read"] >= 0]
    is_used = np.zeros(len(used), bool)

    def those_that_matter(process: Process) -> Readings:
        is_used[:] = process.still_matter(readings.times, _LEAST_CORRELATION)
        return readings[is_used]

    field = field_after(workspace, phenomenon, prior, those_that_matter)
    log = workspace.log(used[is_used][["pool", "sensor", "owner"]], "the ledger")
    frame = estimates_of(workspace, field, field.readings)
    return DayEstimates(
        SiteEstimates(frame, workspace, log, phenomenon),
        error=_typical_error(frame),
        error_without=_typical_error(estimates_of(workspace, field, NO_READINGS)),
    )


def _typical_error(estimates: pd.DataFrame) -> float:
    return float(np.sqrt(np.square(estimates["sd"]).mean()))
