"""`campaign record`: store the good rows of a table of answers, and name the others."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.commands.campaign.answer_rows import (
    AnswerReader,
    AnswerRow,
    probe_column,
    probe_ids,
    require_columns,
)
from csdsl.commands.campaign.pay import repricing
from csdsl.compiler.campaign.setting import Setting
from csdsl.data.ledger.book import Answer
from csdsl.data.tables.bad_rows import sift
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, Diagnostic, Span, counted
from csdsl.results import RecordedAnswers

_FAULTS_SHOWN = 200


class Outcome(NamedTuple):
    """What was stored, and the error to raise once that is committed."""

    recorded: RecordedAnswers
    failure: CsdslError | None


def record(setting: Setting, source: object) -> Outcome:
    """Store every row that is sound and new."""
    table = setting.base.unfiltered.open(source, "the answers")
    batch = _Batch(table)
    if len(table):
        require_columns(table)
        batch.read(setting)
    if batch.new:
        assert batch.workspace is not None
        _store(setting, batch.workspace, batch.probes, batch.new)
    breaches = sorted(probe for probe, answer in batch.new.items() if answer.breach)
    if breaches:
        setting.notes.add(
            f"{counted(len(breaches), 'row')} came from inside a private zone. The ledger keeps a breach for each, "
            "without position or value. The owner's app must stay silent there."
        )
    n_answered = sum(answer.answered for answer in batch.new.values())
    recorded = RecordedAnswers(
        answered=n_answered,
        unanswered=len(batch.new) - n_answered,
        repeated=len(table) - len(batch.new) - batch.n_bad,
        breaches=breaches,
    )
    return Outcome(recorded, batch.failure())


class _Batch:
    """The rows of one table, sorted into new answers and faults."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.workspace: Workspace | None = None
        self.probes = pd.DataFrame()
        self.new: dict[int, Answer] = {}  # by the probe's id
        self.n_bad = 0
        self._faults: dict[int, Diagnostic] = {}  # by row

    def read(self, setting: Setting) -> None:
        ledger = setting.ledger
        ids = probe_ids(self.table)
        self.probes = ledger.probes_with_ids(np.unique(ids).tolist())
        is_known = np.isin(ids, self.probes["id"])
        is_forgotten = np.isin(ids, self.probes["id"][self.probes["owner"] == ""])
        for row in np.flatnonzero(~is_known).tolist():
            self._refuse(
                row, f"is no probe of {ledger.name}", "Give the `id` that `campaign next` gave.", "unknown-id"
            )
        for row in np.flatnonzero(is_forgotten).tolist():
            self._refuse(row, "is a probe of an owner who was forgotten", "Delete the row.", "unknown-id")
        rows = np.flatnonzero(is_known & ~is_forgotten)
        last = ledger.slot_before()
        if not len(rows) or last is None:
            return

        self.workspace = setting.workspace_at(last.start)
        reader = AnswerReader(setting, self.workspace, self.probes)
        answers: dict[int, AnswerRow] = {}  # by line

        def read(part: Table) -> None:
            answers.update(zip(part.lines.tolist(), reader.read(part), strict=True))

        sound, faults = sift(self.table.take(rows), read)
        self._faults |= {int(rows[row]): fault for row, fault in faults.items()}
        self.n_bad += len(faults)
        by_probe: dict[int, dict[int, AnswerRow]] = {}
        for row in rows[sound].tolist():
            by_probe.setdefault(int(ids[row]), {})[row] = answers[int(self.table.lines[row])]
        for probe in self.probes.itertuples():
            if probe.id in by_probe:
                self._settle(probe, by_probe[probe.id])

    def _settle(self, probe: pd.Series, rows: dict[int, AnswerRow]) -> None:
        """Take a probe's rows, unless they contradict each other or the ledger."""
        known = None if np.isnan(probe.answered) else _stored_answer(probe)
        # A caller that gave up waiting has closed the probe, and the answer may still come.
        is_closed = known == Answer(answered=0, breach=0)
        news = {row: answer.stored for row, answer in rows.items() if known not in answer}
        if not news:
            return
        if is_closed and probe.held < probe.quoted:
            problem = "was closed as unanswered, and its pay has gone back to the budgets"
            hint = "Leave a probe open for as long as its answer is still wanted."
        elif known and not is_closed:
            problem = "already has a different answer"
            hint = "An answer cannot be changed. Check the id."
        elif len(set(news.values())) > 1:
            problem = "has different answers in this table"
            hint = "Keep the right one."
        else:
            self.new[probe.id] = next(iter(news.values()))
            return
        for row in news:
            self._refuse(row, problem, hint, "duplicate")

    def _refuse(self, row: int, problem: str, hint: str, code: str) -> None:
        self.n_bad += 1
        if len(self._faults) < _FAULTS_SHOWN:
            fault = self.table.fault(row, probe_column(self.table), problem, hint, code)
            self._faults[row] = fault.diagnostics[0]

    def failure(self) -> CsdslError | None:
        """Return the error that names the bad rows, if there are any."""
        if not self.n_bad:
            return None
        name = self.table.name
        message = f"{counted(self.n_bad, 'bad row')} of {name} changed nothing"
        hint = "Any other rows are in the ledger. Mend these, and record the table again."
        faults = [self._faults[row] for row in sorted(self._faults)]
        return CsdslError(*faults, Diagnostic("bad-cell", message, hint, Span(name)))


def _stored_answer(probe: pd.Series) -> Answer:
    fields = (getattr(probe, name) for name in Answer._fields)
    return Answer._make(None if pd.isna(field) else field for field in fields)


def _store(setting: Setting, workspace: Workspace, probes: pd.DataFrame, answers: dict[int, Answer]) -> None:
    ledger = setting.ledger
    changed = probes[probes["id"].isin(list(answers))]
    with ExitStack() as after_storing:
        for name, of_pool in changed.groupby("pool"):
            after_storing.enter_context(repricing(workspace, ledger, workspace.spec.pools[name], of_pool))
        ledger.store_answers(answers)
