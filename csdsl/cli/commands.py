"""The commands, each a thin layer over the Python interface. Their docstrings are their help.

Each imports what it needs when it runs, so that help is instant, and checks its outputs before the long work.
"""

from pathlib import Path
from typing import Any

import click

import csdsl
from csdsl.cli import exit_codes, options
from csdsl.cli.campaign import campaign
from csdsl.cli.editor import lsp
from csdsl.cli.formatting import format_specs
from csdsl.cli.starter import bundled, copy_model
from csdsl.cli.terminal import print_answer, print_text, progress_bar
from csdsl.diagnostics import counted, printable
from csdsl.runtime.outputs import check_outputs

Params = dict[str, str]
Paths = tuple[str, ...]


def _complete_model_name(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    return [name for name in bundled() if name.startswith(start)]


@click.group("csdsl", context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(csdsl.__version__, prog_name="csdsl")
def command_group() -> None:
    """Decide which sensors to place or poll.

    \b
    Example: csdsl init demo && csdsl solve demo/city.cs
    Exit 0: done. 1: the answer is no. 2: a bad spec, file or call.
    """


command_group.add_command(campaign)
command_group.add_command(format_specs)
command_group.add_command(lsp)


@command_group.command(epilog=f"Bundled models: {', '.join(bundled())}.")
@click.argument("folder", type=options.FILE)
@click.option(
    "--from",
    "name",
    default="city",
    metavar="NAME",
    help="The model to copy. [city]",
    shell_complete=_complete_model_name,
)
@options.as_json
def init(folder: str, name: str, as_json: bool) -> None:
    """Copy a bundled model and its made-up data.

    Example: csdsl init demo --from volunteers
    """
    spec, *data = map(str, copy_model(name, Path(folder)))
    text = f"Wrote {spec} and its data. Next: csdsl check {spec}"
    print_answer({"spec": spec, "data": data} if as_json else printable(text))


@command_group.command()
@options.spec
@options.solving()
def check(spec: str, params: Params, as_json: bool, **flags: Any) -> None:
    """Check a spec and its data, and say how it would be solved.

    Example: csdsl check city.cs --search proven
    """
    from csdsl.reports.summaries import of_check

    with progress_bar():
        result = csdsl.load(spec, params).check(**flags)
    print_answer(result.to_dict() if as_json else of_check(result), result.notes)


@command_group.command()
@options.spec
@options.outputs("Also write the plan: .json, .csv, .geojson or .html.")
@options.solving()
@options.scheduler
def solve(spec: str, params: Params, as_json: bool, outputs: Paths, **flags: Any) -> None:
    """Find a plan, with its value and a certificate.

    Example: csdsl solve city.cs -D budget=80 -o plan.csv
    """
    from csdsl.reports.files import PLAN_FORMATS

    model = csdsl.load(spec, params)
    check_outputs(outputs, list(model.spec.sources), PLAN_FORMATS)
    with progress_bar():
        plan = model.solve(**flags)
        for output in outputs:
            plan.save(output)
    print_answer(plan.to_dict() if as_json else str(plan), plan.notes)


@command_group.command()
@options.spec
@click.argument("plan_or_log", type=options.FILE, required=False)
@click.option("--plan/--log", "as_plan", default=None, help="Which the file is. [by its form]")
def validate(spec: str, params: Params, as_json: bool, plan_or_log: str | None, as_plan: bool | None) -> int:
    """Audit a plan or a probe log; alone, check the contracts themselves.

    Example: csdsl validate month_audit.cs february_log.csv
    """
    from csdsl.reports.summaries import of_audit

    model = csdsl.load(spec, params)
    with progress_bar():
        audit = model.validate(plan_or_log, as_plan)
    print_answer(audit.to_dict() if as_json else of_audit(audit), model.notes)
    return exit_codes.DONE if audit.ok else exit_codes.ANSWER_IS_NO


@command_group.command()
@options.spec
@click.argument("plan_or_log", type=options.FILE, required=False)
@options.outputs("The folder for the pages.", required=True)
def contracts(spec: str, params: Params, as_json: bool, plan_or_log: str | None, outputs: Paths) -> None:
    """Write a page for each owner: their terms, probes and pay.

    Example: csdsl contracts volunteers.cs plan.json -o pages
    """
    model = csdsl.load(spec, params)
    with progress_bar():
        written = [model.contracts(folder, plan_or_log) for folder in outputs]
    pages = {owner: str(path) for owner, path in written[0].items()}
    text = f"Wrote {counted(len(pages), 'page')} into {' and '.join(outputs)}."
    print_answer({"pages": pages} if as_json else printable(text), model.notes)


@command_group.command()
@options.spec
@click.argument("plan", type=options.FILE)
@options.test
@click.option(
    "--traces", type=options.FILE, metavar="LATER", help="Also replay the plan on each day of these fixes."
)
@options.solving("epsilon", "delta", "seed")
@options.scheduler
def evaluate(spec: str, params: Params, as_json: bool, plan: str, **flags: Any) -> int:
    """Give any plan's value beside random plans'.

    Example: csdsl evaluate air.cs plan.json --test air_later.csv.gz
    """
    from csdsl.reports.summaries import of_evaluation

    model = csdsl.load(spec, params)
    with progress_bar():
        result = model.evaluate(plan, **flags)
    print_answer(result.to_dict() if as_json else of_evaluation(result, model.spec.currency), model.notes)
    return exit_codes.ANSWER_IS_NO if result.reaches_target is False else exit_codes.DONE


@command_group.command()
@options.spec
@click.argument("readings", type=options.FILE, required=False)
@click.option("--phenomenon", metavar="NAME", help="Which one, if the spec has several.")
@click.option("--above", type=float, metavar="LIMIT", help="Add the chance that the value is above this.")
@click.option("--each-time", is_flag=True, help="Estimate every time of the log.")
@options.outputs("Also write the estimates: .json, .csv, .html, .gpkg, .tif or .nc.")
def predict(
    spec: str,
    params: Params,
    as_json: bool,
    readings: str | None,
    phenomenon: str | None,
    above: float | None,
    each_time: bool,
    outputs: Paths,
) -> None:
    """Estimate every site from a log of readings, and from the spec's own data.

    Example: csdsl predict air.cs readings.csv -o estimates.csv
    """
    from csdsl.reports.files import estimates_document
    from csdsl.reports.places import COORDINATE_COLUMNS
    from csdsl.reports.summaries import of_frame

    model = csdsl.load(spec, params)
    with progress_bar():
        frame = model.predict(readings, phenomenon, above=above, each_time=each_time, save_to=outputs)
    without_coordinates = frame.drop(columns=COORDINATE_COLUMNS, errors="ignore")
    print_answer(
        estimates_document(frame) if as_json else of_frame(without_coordinates, bool(outputs)), model.notes
    )


@command_group.command()
@options.spec
@options.test
@options.outputs("Also write the curve: .json, .csv or .html.")
@options.solving()
@options.scheduler
def sweep(spec: str, params: Params, as_json: bool, outputs: Paths, test: str | None, **flags: Any) -> int:
    """Find a plan for each setting of the parameters.

    Example: csdsl sweep city.cs -D budget=10,20,40
    """
    from csdsl.api.tables import paths_in
    from csdsl.reports.files import TABLE_FORMATS

    values = {name: text.split(",") for name, text in params.items()}
    model = csdsl.load(spec, {name: choices[0] for name, choices in values.items()})
    check_outputs(outputs, [*model.spec.sources, *paths_in(test)], TABLE_FORMATS)
    # If no parameter has several values, the sweep has a single point.
    swept = {name: choices for name, choices in values.items() if len(choices) > 1}
    with progress_bar():
        result = model.sweep(swept or values, test, **flags)
        for output in outputs:
            result.save(output)
    print_answer(result.to_dict() if as_json else str(result), _sweep_notes(result))
    return exit_codes.DONE if any(point.plan for point in result.points) else exit_codes.ANSWER_IS_NO


def _sweep_notes(sweep: "csdsl.Sweep") -> list[str]:
    """List the plans' notes and the reasons for having no plan, each once."""
    notes = []
    for point in sweep.points:
        notes += point.plan.notes if point.plan else [str(point.infeasible)]
    return list(dict.fromkeys(notes))


@command_group.command()
@click.argument("complete", type=options.FILE)
@click.argument("incomplete", type=options.FILE)
@click.option(
    "--label", metavar="COLUMN", help="Learn a naive Bayes classifier of this column, not a Gaussian."
)
@click.option("--shrink", type=float, help="Shrink the complete source's covariance towards its diagonal.")
@click.option("--weight", type=float, help="Fix the second source's weight.")
@click.option(
    "--adversary", type=float, help="Let an adversary reweight the second source's rows, at this price."
)
@options.outputs("Also write the estimate (.json), or the path (.csv, or drawn as .html).")
@options.as_json
def fuse(complete: str, incomplete: str, as_json: bool, outputs: Paths, **flags: Any) -> None:
    """Find how far a second, incomplete source can be trusted.

    Example: csdsl fuse survey.csv probes.csv -o fused.json
    """
    from csdsl.api.tables import paths_in
    from csdsl.reports.files import TABLE_FORMATS
    from csdsl.reports.summaries import of_fusion

    check_outputs(outputs, paths_in(complete, incomplete), TABLE_FORMATS)
    with progress_bar():
        fusion = csdsl.fuse(complete, incomplete, **flags)
        for output in outputs:
            fusion.save(output)
    print_answer(fusion.to_dict() if as_json else of_fusion(fusion), fusion.notes)


@command_group.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and flags.

    Example: eval "$(csdsl completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    print_text(completer(command_group, {}, "csdsl", "_CSDSL_COMPLETE").source())
