"""Finds real data for the tests, the benchmarks and the paper's example. docs/data.md describes the folder.

CSDSL_DATA names the folder. Without it, the folder is the one named `shared` beside the checkout.
"""

import os
import sys
from pathlib import Path

DEFAULT = Path(__file__).resolve().parents[3] / "shared"
# Resolved on import, since callers may change the working directory later.
FOLDER = Path(os.environ.get("CSDSL_DATA") or DEFAULT).expanduser().resolve()

READ_BY_SPEC = {
    "specs/austin_buses.cs": ["data/austin_buses"],
    "specs/austin_contracts.cs": ["data/austin_buses"],
    "specs/chicago_regional.cs": ["data/net_chicago_regional"],
    "specs/seattle_loops.cs": ["data/seattle_loops"],
}


class MissingDataError(Exception):
    """A file or folder of real data is absent."""


def find(name: str) -> Path:
    """Return the path of a file or folder such as "data/meuse". A spec also needs the data that it reads."""
    for needed in (name, *READ_BY_SPEC.get(name, ())):
        if not (FOLDER / needed).exists():
            raise MissingDataError(
                f"{needed} is not in {FOLDER}. Set CSDSL_DATA to a folder that holds it; see docs/data.md."
            )
    return FOLDER / name


def require(name: str) -> Path:
    """As `find`, but end the script with the message if the data is absent."""
    try:
        return find(name)
    except MissingDataError as missing:
        sys.exit(str(missing))
