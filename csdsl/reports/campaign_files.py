"""A campaign's status as a file. Each names owners or holds their positions, so only its user can read it."""

from collections.abc import Sequence
from pathlib import Path

from csdsl.commands.campaign.status import day_estimates, log_frame
from csdsl.compiler.campaign.setting import Setting
from csdsl.reports.files import csv_text, json_text
from csdsl.results import CampaignStatus
from csdsl.runtime.outputs import PathLike, write_atomically


def save_status(setting: Setting, status: CampaignStatus, path: PathLike, inputs: Sequence[str]) -> None:
    """Write the status as JSON or as a page, or the ledger's log as CSV."""
    match Path(path).suffix.lower():
        case ".json":
            content = json_text(status.to_dict())
        case ".csv":
            content = csv_text(log_frame(setting))
        case _:
            from csdsl.reports.html.status_page import status_page

            content = status_page(setting.spec, status, day_estimates(setting), list(setting.notes))
    write_atomically(path, content, inputs, private=True)
