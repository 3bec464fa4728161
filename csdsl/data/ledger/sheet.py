"""A ledger as a table, so that it can stand wherever a log does."""

from dataclasses import replace

import pandas as pd

from csdsl.data.formats.sheet import Sheet, from_frame
from csdsl.data.ledger import database
from csdsl.data.ledger.book import PLACE_COLUMNS, Ledger

_MICROSECONDS = 1e6  # in a second


def read_ledger(path: str) -> Sheet:
    """Read all probes of the ledger at a path."""
    with database.reading(path) as connection:
        return log_sheet(Ledger(connection, path).probes(), path)


def log_sheet(probes: pd.DataFrame, name: str) -> Sheet:
    """Return probes, as a `Ledger` gives them, with the columns of a log. A row's number is its probe's id."""
    log = {
        "probe": probes["id"],
        "pool": probes["pool"],
        "sensor": probes["sensor"],
        "owner": probes["owner"],
        "time": pd.to_datetime((probes["time"] * _MICROSECONDS).round().astype("int64"), unit="us", utc=True),
        "cost": probes["price"] + probes["pay"],
        "pay": probes["pay"],
        "answered": probes["answered"],
        "breach": probes["breach"],
        "forgotten": (probes["owner"] == "").astype(int),
        "bits": probes["bits"],
        "value": probes["value"],
    }
    log |= {column: probes[column] for column in PLACE_COLUMNS if probes[column].notna().any()}
    sheet = from_frame(pd.DataFrame(log), name, unit="probe")
    return replace(sheet, lines=probes["id"].to_numpy(), row_ids=None)
