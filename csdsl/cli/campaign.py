"""The commands of `csdsl campaign`. Their docstrings are their help."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

import csdsl
from csdsl.cli import exit_codes, options
from csdsl.cli.terminal import print_answer, progress_bar

if TYPE_CHECKING:
    from csdsl.results import Record

Params = dict[str, str]

_ledger = click.argument("ledger", type=options.FILE)


def _print(answer: "Record", as_json: bool, summarize: Callable[..., str], notes: Iterable[str]) -> None:
    print_answer(answer.to_dict() if as_json else summarize(answer), notes)


@click.group()
def campaign() -> None:
    """Poll sensors slot after slot, with a ledger of every probe.

    Example: csdsl campaign next campaign.cs ledger.db --positions now.csv
    """


@campaign.command("next")
@options.spec
@_ledger
@click.option("--at", metavar="TIME", help="A time in the slot. [now]")
@click.option(
    "--positions", type=options.FILE, metavar="TABLE", help="The sensors' latest fixes, of any age."
)
@click.option("--online", type=options.FILE, metavar="TABLE", help="The sensors that can be reached.")
def next_slot(
    spec: str,
    params: Params,
    as_json: bool,
    ledger: str,
    at: str | None,
    positions: str | None,
    online: str | None,
) -> None:
    """Commit this slot's probes, and then print them.

    Example: csdsl campaign next campaign.cs ledger.db --json
    """
    from csdsl.reports.campaign_summaries import of_slot

    model = csdsl.load(spec, params)
    live = model.campaign(ledger)
    with progress_bar():
        asked = live.next(at, positions, online)
    _print(asked, as_json, partial(of_slot, currency=model.spec.currency), live.notes)


@campaign.command()
@options.spec
@_ledger
@click.argument("answers", type=options.FILE)
def record(spec: str, params: Params, as_json: bool, ledger: str, answers: str) -> None:
    """Store rows of probe, value, and site or coordinates.

    Example: csdsl campaign record campaign.cs ledger.db answers.csv
    """
    from csdsl.reports.campaign_summaries import of_recorded

    live = csdsl.load(spec, params).campaign(ledger)
    _print(live.record(answers), as_json, of_recorded, live.notes)


@campaign.command()
@options.spec
@_ledger
@options.outputs(
    "Also write the status (.json), a page with the last day's estimates (.html), or the log (.csv)."
)
def status(spec: str, params: Params, as_json: bool, ledger: str, outputs: tuple[str, ...]) -> None:
    """Show spending, answers and what each owner is owed.

    Example: csdsl campaign status campaign.cs ledger.db -o status.html
    """
    from csdsl.reports.campaign_summaries import of_status

    model = csdsl.load(spec, params)
    live = model.campaign(ledger)
    with progress_bar():
        summary = live.status(outputs)
    _print(summary, as_json, partial(of_status, currency=model.spec.currency), live.notes)


@campaign.command()
@options.spec
@_ledger
@click.argument("owner")
def forget(spec: str, params: Params, as_json: bool, ledger: str, owner: str) -> None:
    """Erase an owner from the ledger, and keep what was spent.

    Example: csdsl campaign forget campaign.cs ledger.db d07
    """
    from csdsl.reports.campaign_summaries import of_forgotten

    model = csdsl.load(spec, params)
    live = model.campaign(ledger)
    _print(live.forget(owner), as_json, partial(of_forgotten, currency=model.spec.currency), live.notes)


@campaign.command()
@options.spec
@click.argument("traces", type=options.FILE)
@click.option(
    "--knows",
    type=click.Choice(["nothing", "online", "positions"]),
    default="nothing",
    help="What the campaign is told before each slot. [nothing]",
)
@click.option("--delay", metavar="DURATION", default="0 s", help="How old that is, such as 15min. [0 s]")
@options.scheduler
def replay(
    spec: str,
    params: Params,
    as_json: bool,
    traces: str,
    knows: Literal["nothing", "online", "positions"],
    delay: str,
    scheduler: str | None,
) -> int:
    """Run the same loop on recorded days, for its value, cost and audit.

    Example: csdsl campaign replay campaign.cs car_later.csv.gz --knows positions
    """
    from csdsl.reports.campaign_summaries import of_replay

    model = csdsl.load(spec, params)
    with progress_bar():
        result = model.replay(traces, knows, delay, scheduler)
    _print(result, as_json, of_replay, model.notes)
    return exit_codes.DONE if result.audit.ok else exit_codes.ANSWER_IS_NO
