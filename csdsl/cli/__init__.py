"""The command line: the only code that prints. Nothing slow loads before signals are taken care of."""

import gc
import io
import os
import sys

from csdsl.cli import exit_codes
from csdsl.cli.signals import stop_on_signals

# Allocations between runs of the garbage collector. A short-lived process gains little from frequent ones.
_GC_THRESHOLD = 700_000


def main() -> None:
    """Set up the process, run the command that it was started with, and exit."""
    stop_on_signals()
    # Work is shared out by our own threads; starting those of BLAS would only delay the first import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pydantic would otherwise search every installed package for plugins, of which the command needs none.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(_GC_THRESHOLD)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    exit_code = run(sys.argv[1:])
    gc.freeze()  # Nothing is gained by collecting the libraries on the way out.
    sys.exit(exit_code)


def run(arguments: list[str]) -> int:
    """Run a command in this process, print its answer or its errors, and return its exit code."""
    import click

    from csdsl.cli.commands import command_group
    from csdsl.cli.terminal import print_errors
    from csdsl.diagnostics import CsdslError, Infeasible, error

    # A call that click cannot parse must get its error as JSON too.
    as_json = "--json" in arguments
    try:
        return command_group.main(arguments, "csdsl", standalone_mode=False) or exit_codes.DONE
    except CsdslError as failure:
        print_errors(failure, as_json)
        return exit_codes.ANSWER_IS_NO if isinstance(failure, Infeasible) else exit_codes.BAD_INPUT
    except click.ClickException as failure:
        if as_json:
            print_errors(error("bad-call", failure.format_message(), "See csdsl --help."), as_json)
        else:
            failure.show()
        return exit_codes.BAD_INPUT
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return exit_codes.INTERRUPTED
