"""One style for every figure, and figures as data URLs, which a page can hold without loading anything."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from csdsl.reports.words import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
ORANGE = "#e69f00"
SKY = "#56b4e9"
# The greys of the page's own style sheet.
INK = "#1c2128"
GREY = "#565f69"
LIGHT_GREY = "#d5d9de"

WIDTH = 4.8  # of every figure, in inches
_RASTER_DPI = 200
_WEBP_SETTINGS = {"quality": 82, "method": 2}  # The method is the encoder's effort, from 0 to 6.
_TICK_DECIMALS = 12  # beyond which a tick's value holds only float error

# matplotlib has one style for the whole process, so figures are drawn one at a time.
_DRAWING_LOCK = threading.RLock()
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,
    "axes.labelcolor": GREY,
    "axes.edgecolor": LIGHT_GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "xtick.color": LIGHT_GREY,
    "ytick.color": LIGHT_GREY,
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "svg.hashsalt": "csdsl",  # With a fixed salt, the same figure gives the same bytes.
}


class Picture(NamedTuple):
    """A figure as a page shows it."""

    title: str
    url: str
    alt: str  # what it shows, for a reader who cannot see it
    caption: str
    overlay: object = None  # for a map, its symbols and names as an `Overlay`


class Figures(NamedTuple):
    """Some pictures, and remarks on what they leave out or on why there are none."""

    pictures: list[Picture]
    remarks: list[str]


def _load_matplotlib() -> None:
    """Import matplotlib, which refuses to load if MPLBACKEND names a backend that is not installed."""
    with _DRAWING_LOCK:
        if "matplotlib" in sys.modules or "MPLBACKEND" not in os.environ:
            return
        backend = os.environ.pop("MPLBACKEND")
        try:
            import matplotlib
        finally:
            os.environ["MPLBACKEND"] = backend
        with suppress(ValueError):
            matplotlib.rcParams["backend"] = backend


@contextmanager
def canvas(height: float) -> Iterator[Figure]:
    """Give a new figure, `height` inches high. The user's own matplotlib settings neither apply nor change."""
    _load_matplotlib()
    from matplotlib import style
    from matplotlib.figure import Figure

    with _DRAWING_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((WIDTH, height))


def tick_label(amount: float, _position: object = None) -> str:
    """Write the number at a tick. It also serves as a matplotlib formatter."""
    return number(round(amount, _TICK_DECIMALS) + 0.0)  # Adding 0.0 turns -0.0 into 0.0.


def svg_url(figure: Figure) -> str:
    """Return the figure as a vector image, without the metadata that would differ between runs."""
    file = BytesIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _data_url("image/svg+xml", file.getvalue())


def raster_url(figure: Figure) -> str:
    """Return the figure as a raster image, whose size does not grow with the number of sites."""
    file = BytesIO()
    figure.savefig(file, format="webp", dpi=_RASTER_DPI, pil_kwargs=dict(_WEBP_SETTINGS))
    return _data_url("image/webp", file.getvalue())


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
