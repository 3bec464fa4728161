"""The colour scales of maps."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from csdsl.reports.figures.drawing import tick_label
from csdsl.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Colormap, Normalize
    from matplotlib.figure import Figure

UNSHADED = "#cfd4da"
_PALEST_SHADE = 0.14  # of a colour map's range. Paler shades would vanish on white paper.
# A robust scale ends at this quantile, if the whole range is over this many times as long.
_ROBUST_QUANTILE = 0.98
_OUTLIER_RATIO = 1.5
_FLOAT_ERROR = 1e-9  # relative


class ColourScale(NamedTuple):
    """The colours of a range of values. Values outside the range take its end colours."""

    label: str
    colours: str  # the name of a matplotlib colour map
    low: float
    high: float

    @classmethod
    def spanning(cls, label: str, colours: str, values: Floats, low: float | None) -> ColourScale:
        """Return the scale from `low`, or else the least value, to the greatest."""
        return cls(label, colours, *_nonempty_range(*_value_range(values, low)))

    @classmethod
    def robust(cls, label: str, colours: str, values: Floats, low: float | None) -> ColourScale:
        """Return a scale as `spanning` does, but one that a few far values do not wash out."""
        low, high = _value_range(values, low)
        if high > low:
            usual_high = float(np.quantile(values[np.isfinite(values) & (values > low)], _ROBUST_QUANTILE))
            if high - low > _OUTLIER_RATIO * (usual_high - low):
                high = usual_high
        return cls(label, colours, *_nonempty_range(low, high))


def _value_range(values: Floats, low: float | None) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return float(finite.min()) if low is None else low, float(finite.max())


def _nonempty_range(low: float, high: float) -> tuple[float, float]:
    """Widen a range whose ends are equal but for float error, which would otherwise show as colour."""
    if high - low > _FLOAT_ERROR * abs(high):
        return low, high
    return low, low + (abs(low) or 1)


def palette(scale: ColourScale | None) -> tuple[Colormap, Normalize]:
    """Return the scale as matplotlib takes it. Without one, every value is grey."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, Normalize

    if scale is None:
        return ListedColormap([UNSHADED]), Normalize(0, 1)
    shades = colormaps[scale.colours](np.linspace(_PALEST_SHADE, 1, 256))
    return ListedColormap(shades), Normalize(scale.low, scale.high)


def draw_colour_bar(
    figure: Figure, shaded: ScalarMappable, label: str, key_share: float, is_exceeded: bool
) -> None:
    """Draw the bar in the lowest `key_share` of the figure. It ends in an arrow if values exceed its range."""
    axes = figure.add_axes((0.2, 0.72 * key_share, 0.6, 0.17 * key_share))
    bar = figure.colorbar(shaded, axes, orientation="horizontal", extend="max" if is_exceeded else "neither")
    bar.set_label(label, labelpad=2, size=9.5)
    bar.outline.set_visible(False)
    axes.locator_params(nbins=4)
    axes.xaxis.set_major_formatter(tick_label)
    axes.tick_params(length=2, pad=2, labelsize=9)
