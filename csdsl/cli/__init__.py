"""The command line: the only code that prints. Nothing slow loads before signals are taken care of."""

import gc
import io
import os
import sys

from csdsl.cli.signals import stop_on_signals


def main() -> None:
    """Exit 0: done. 1: the answer is no. 2: a bad spec, file or call. 130: interrupted."""
    stop_on_signals()
    # Work is spread by our own threads; starting those of BLAS would only delay the first import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()  # Nothing is gained by collecting the libraries on the way out.
    sys.exit(status)


def run(arguments: list[str]) -> int:
    import click

    from csdsl.cli.commands import csdsl
    from csdsl.cli.terminal import report
    from csdsl.diagnostics import CsdslError, Infeasible, error

    as_json = "--json" in arguments
    try:
        return csdsl.main(arguments, "csdsl", standalone_mode=False) or 0
    except CsdslError as failure:
        report(failure, as_json)
        return 1 if isinstance(failure, Infeasible) else 2
    except click.ClickException as failure:
        if as_json:
            report(error("bad-call", failure.format_message(), "See csdsl --help."), as_json)
        else:
            failure.show()
        return 2
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 130
