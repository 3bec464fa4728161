"""The command that editors start."""

import gc
from importlib.util import find_spec

import click

import csdsl
from csdsl.diagnostics import error

_GC_THRESHOLD = 10_000  # allocations; unlike the other commands, this one runs for hours


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it unasked.
def lsp() -> None:
    """Run the language server for an editor, on standard input and output.

    Example: csdsl lsp
    """
    if find_spec("pygls") is None:
        raise error("missing-extra", "the language server needs pygls", 'Run pip install "csdsl[editor]".')
    from csdsl.editor.server import serve

    gc.set_threshold(_GC_THRESHOLD)
    gc.freeze()  # Collections need not look through the libraries.
    serve(csdsl.__version__)
