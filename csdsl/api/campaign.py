"""A live campaign from Python. Each method is one transaction of the ledger."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from csdsl.api.lazy import LazyModule
from csdsl.api.moments import unix_seconds
from csdsl.api.session import session
from csdsl.api.tables import TableLike, source_of
from csdsl.runtime.outputs import PathLike, check_outputs

if TYPE_CHECKING:
    import sqlite3

    from csdsl import results
    from csdsl.compiler.campaign.setting import Setting
    from csdsl.data.workspace import Workspace
else:
    results = LazyModule("csdsl.results")


class Campaign:
    """A model with its ledger. `Model.campaign` makes one. It sends nothing: the caller does.

    Any number of threads and processes may use one ledger at once.

    Examples
    --------
    >>> campaign = csdsl.load("campaign.cs").campaign("example.db")
    >>> asked = campaign.next("2026-03-02 17:00")
    >>> campaign.record([{"probe": probe.id, "value": None} for probe in asked.probes]).answered
    0
    """

    path: str
    """The ledger's file."""
    notes: list[str]
    """What the latest call has brought up."""

    def __init__(self, current_workspace: Callable[[], Workspace], path: PathLike) -> None:
        self._current_workspace = current_workspace
        self.path = os.path.abspath(path)
        self.notes = []

    def __repr__(self) -> str:
        return f"<csdsl campaign {self.path!r}>"

    def next(
        self,
        at: str | datetime | float | None = None,
        positions: TableLike | None = None,
        online: TableLike | Iterable[str] | None = None,
    ) -> results.SlotProbes:
        """Plan ahead, commit the probes of one slot, and return them. The first call makes the ledger.

        Parameters
        ----------
        at : str, datetime or number, optional
            A time in the slot, by default now. Without an offset it is in the spec's zone. A number is Unix time.
        positions : TableLike, optional
            The sensors' latest fixes, of any age: `sensor`, `time`, and coordinates or a `site`.
        online : TableLike or iterable of str, optional
            The sensors that can be reached. No other is asked.

        Returns
        -------
        SlotProbes
            For a slot that was committed before, the same probes again.

        Raises
        ------
        Infeasible
            If a least `count per slot` cannot be met.
        CsdslError
            If a later slot is committed already, the spec cannot run as a campaign, or a table or the ledger is wrong.

        Examples
        --------
        >>> campaign = csdsl.load("campaign.cs").campaign("next.db")
        >>> campaign.next("2026-03-02 17:05", online=["d01", "d02"]).slot
        '2026-03-02T17:00:00-08:00'
        """
        from csdsl.commands.campaign.cycle import next_probes
        from csdsl.compiler.campaign.specs import require_campaign
        from csdsl.data.ledger import database

        workspace = self._current_workspace()
        require_campaign(workspace.spec)
        now = time.time() if at is None else unix_seconds(at, workspace.clock.zone)
        database.create(self.path)
        with self._setting(workspace, database.writing(self.path)) as setting:
            return next_probes(setting, now, source_of(positions), source_of(online))

    def record(self, answers: TableLike) -> results.RecordedAnswers:
        """Store what came back, however late. Recording the same again changes nothing.

        Parameters
        ----------
        answers : TableLike
            Rows of `probe`, `value`, and a `site` or coordinates. A blank value closes a probe as unanswered.

        Returns
        -------
        RecordedAnswers

        Raises
        ------
        CsdslError
            If any row is bad. It names each of those, and the other rows are stored all the same.

        Examples
        --------
        >>> campaign = csdsl.load("campaign.cs").campaign("record.db")
        >>> probe = campaign.next("2026-03-02 17:00").probes[0]
        >>> campaign.record([{"probe": probe.id, "value": 48.5, "site": "s100"}]).answered
        1
        """
        from csdsl.commands.campaign.record import record
        from csdsl.data.ledger import database

        with self._setting(self._current_workspace(), database.writing(self.path)) as setting:
            recorded, failure = record(setting, source_of(answers))
        if failure:
            raise failure
        return recorded

    def status(self, save_to: Iterable[PathLike] | PathLike = ()) -> results.CampaignStatus:
        """Sum up the ledger, without changing it.

        Parameters
        ----------
        save_to : path or iterable of paths, optional
            Files to write: `.json`, `.html` with the last day's estimates, or `.csv` with the log.

        Returns
        -------
        CampaignStatus

        Raises
        ------
        CsdslError
            If the ledger or a table is wrong, or a file cannot be written.

        Examples
        --------
        >>> campaign = csdsl.load("campaign.cs").campaign("status.db")
        >>> len(campaign.next("2026-03-02 17:00").probes) == campaign.status().open
        True
        """
        from csdsl.commands.campaign.status import status
        from csdsl.data.ledger import database
        from csdsl.reports.campaign_files import save_status
        from csdsl.reports.files import TABLE_FORMATS

        workspace = self._current_workspace()
        inputs = [*workspace.spec.sources, self.path]
        outputs = check_outputs(save_to, inputs, TABLE_FORMATS)
        is_begun = os.path.exists(self.path)
        opened = database.reading(self.path) if is_begun else closing(database.in_memory())
        with self._setting(workspace, opened) as setting:
            if not is_begun:
                setting.notes.add(f"There is no ledger {self.path} yet. `campaign next` makes it.")
            summary = status(setting)
            for output in outputs:
                save_status(setting, summary, output, inputs)
            return summary

    def forget(self, owner: str) -> results.ForgottenOwner:
        """Erase an owner's ids, positions and readings from the ledger. They are never asked again.

        Parameters
        ----------
        owner : str
            The owner's id.

        Returns
        -------
        ForgottenOwner
            What they are owed, which the budgets go on counting.

        Raises
        ------
        CsdslError
            If nobody has this id, or the ledger is wrong or cannot be written.

        Examples
        --------
        >>> campaign = csdsl.load("campaign.cs").campaign("forget.db")
        >>> campaign.forget(campaign.next("2026-03-02 17:00").probes[0].owner).probes
        1
        """
        from csdsl.commands.campaign.forget import forget
        from csdsl.data.ledger import database

        with self._setting(self._current_workspace(), database.writing(self.path, thorough=True)) as setting:
            forgotten = forget(setting, owner)
        database.rewrite(self.path)
        return forgotten

    @contextmanager
    def _setting(
        self, workspace: Workspace, opened: AbstractContextManager[sqlite3.Connection]
    ) -> Iterator[Setting]:
        from csdsl.compiler.campaign.setting import Setting
        from csdsl.compiler.campaign.specs import require_campaign, without_ledger
        from csdsl.data.ledger.book import Ledger

        require_campaign(workspace.spec)
        own = workspace.variant(without_ledger(workspace, self.path), has_own_notes=True)
        self.notes = own.notes
        with session(), opened as connection:
            yield Setting(own, Ledger(connection, self.path))
