"""One look for every figure, and figures as addresses that hold their own data."""

from __future__ import annotations

import warnings
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

from csdsl.reports.words import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under each kind of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, RULE = "#1c2128", "#565f69", "#d5d9de"
WIDTH = 4.8
_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,
    "axes.labelcolor": GREY,
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 9.5,
    "svg.hashsalt": "csdsl",
}


class Picture(NamedTuple):
    title: str
    address: str
    alt: str
    caption: str


@contextmanager
def canvas(height: float) -> Iterator[Figure]:
    """The user's own matplotlib settings neither apply nor change."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((WIDTH, height))


def tick(amount: float, _: object = None) -> str:
    return number(round(amount, 12) + 0.0)


def address(figure: Figure, raster: bool = False) -> str:
    """A raster's weight does not grow with the number of sites."""
    file = BytesIO()
    if raster:
        figure.savefig(file, format="webp", dpi=200, pil_kwargs={"quality": 82, "method": 2})
    else:
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/{'webp' if raster else 'svg+xml'};base64,{b64encode(file.getvalue()).decode()}"
