"""Printing. Answers go to standard output; errors, notes and progress go to standard error."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from csdsl.cli import exit_codes
from csdsl.diagnostics import CsdslError, printable
from csdsl.runtime.progress import watcher

if TYPE_CHECKING:
    from rich.progress import Progress

_BAR_DELAY_SECONDS = 0.7  # of work, before a progress bar appears


def print_text(text: str, to_stderr: bool = False) -> None:
    """Print a line or more. A reader that has left, such as `head`, does not change the exit code."""
    try:
        click.echo(text, err=to_stderr)
    except OSError as failure:
        # What is still buffered would fail again on the way out.
        stream = sys.stderr if to_stderr else sys.stdout
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not to_stderr and not isinstance(failure, BrokenPipeError):
            click.echo(f"error[bad-output]: the answer cannot be written: {failure.strerror}", err=True)
            sys.exit(exit_codes.BAD_INPUT)


def print_answer(answer: str | dict[str, object], notes: Iterable[str] = ()) -> None:
    """Print the notes, and then the answer: a text as it is, or a document as JSON."""
    for note in notes:
        print_text(f"note: {printable(note)}", to_stderr=True)
    print_text(answer if isinstance(answer, str) else json.dumps(answer, indent=2, allow_nan=False))


def print_errors(failure: CsdslError, as_json: bool) -> None:
    """Print the diagnostics. As JSON they take the answer's place, on standard output."""
    if as_json:
        print_answer({"diagnostics": [diagnostic.to_dict() for diagnostic in failure.diagnostics]})
    else:
        print_text(str(failure), to_stderr=True)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the progress of the work within, on a terminal, once that work has taken a while.

    The bar keeps time on a thread of its own, so it moves even during a long step that reports nothing.
    """
    if not sys.stderr.isatty():
        yield
        return
    bar = _LateBar()
    timer = threading.Timer(_BAR_DELAY_SECONDS, bar.start)
    timer.daemon = True
    token = watcher.set(bar.show)
    timer.start()
    try:
        yield
    finally:
        watcher.reset(token)
        timer.cancel()
        timer.join()
        bar.stop()


class _LateBar:
    """A progress bar that notes the latest step, and costs no import until it is started."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._latest: tuple[str, int, int | None] = ("working", 0, None)

    def show(self, stage: str, done: int, total: int | None) -> None:
        self._latest = (stage, done, total)
        if self._bar is not None:
            # A bar that is full would stop its spinner, so it is kept a step short of done.
            total = max(total or 0, done + 1)
            self._bar.update(self._bar.task_ids[0], description=stage, completed=done, total=total)

    def start(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn

        columns = SpinnerColumn(), "{task.description}", BarColumn(), MofNCompleteColumn()
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("")
        self._bar = bar
        self.show(*self._latest)
        bar.start()

    def stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()
