"""Maps of sites: a dot for each or, where they are many, small squares."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.reports.figures.backdrop import Backdrop, draw_area, draw_degrees, draw_links, draw_scale_bar
from csdsl.reports.figures.colours import UNSHADED, ColourScale, draw_colour_bar, palette
from csdsl.reports.figures.drawing import canvas, raster_url
from csdsl.reports.figures.frame import Frame, Plane
from csdsl.reports.figures.squares import SquareGrid
from csdsl.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

_MAX_DOTS = 5_000  # More sites than this are drawn as squares.
# A map shows its whole outline unless that is over so many times as wide as the sites, which would be lost in it.
_WIDEST_OUTLINE = 3
_HULL_RATIO = 0.6  # from 0, which hugs the sites, to 1 for their convex hull
_HULL_MARGIN = 0.03  # the most by which the area of the sites reaches past them, as a share of the map's side
_POINTS_PER_INCH = 72
_DOT_DIAMETER_RANGE = (3.2, 15)  # points


class SiteMap:
    """The layout of the sites that have a position, of which there must be one at least."""

    def __init__(self, coordinates: Coordinates, backdrop: Backdrop | None = None) -> None:
        self.is_located = coordinates.known
        self.located = np.flatnonzero(self.is_located)
        self.backdrop = backdrop or Backdrop()
        self.plane = Plane(coordinates)
        self.positions = self.plane.to_metres(coordinates)  # (sites, 2)
        self._rings = [self.plane.to_metres(ring) for ring in self.backdrop.rings]
        positions = self.positions[self.located]
        self.extent = np.ptp(positions, axis=0)  # the width and the height, in metres
        # Whether the sites are so many that each square stands for several.
        self.has_squares = len(positions) > _MAX_DOTS
        self._grid = SquareGrid.covering(positions) if self.has_squares else SquareGrid.of_cells(positions)
        covered = self._grid.corners if self._grid else positions
        with_outline = np.concatenate([covered, *self._rings])
        is_near = np.ptp(with_outline, axis=0).max() <= _WIDEST_OUTLINE * self.extent.max()
        self.frame = Frame.around(with_outline if is_near else covered)

    @property
    def representatives(self) -> Ints:
        """Enough sites to shade the whole map: one in each square, or all that have a dot."""
        if self._grid is None or not self.has_squares:
            return self.located
        _, first_in_square = np.unique(self._grid.square_of_site, return_index=True)
        return self.located[first_in_square]

    def draw(self, values: Floats, scale: ColourScale | None) -> str:
        """Return the data URL of a map that shades each site by its value. Without a `scale`, all are grey."""
        frame = self.frame
        with canvas(frame.figure_height) as figure:
            axes = figure.add_axes((0, frame.key_share, 1, 1 - frame.key_share))
            axes.set_axis_off()
            draw_area(axes, self._rings or self._rings_around_sites, is_given=bool(self._rings))
            if self._grid is None:
                shaded = self._draw_dots(axes, values, scale, frame.metres_per_inch)
            else:
                shaded = self._draw_squares(axes, values, scale, self._grid)
            if self.backdrop.network:
                draw_links(axes, self.backdrop.network, self.positions, is_on_top=self._grid is not None)
            (west, south), (east, north) = frame.corners
            axes.set(xlim=(west, east), ylim=(south, north))
            if self.backdrop.shows_degrees and self.plane.is_geographic:
                draw_degrees(axes, frame, self.plane)
            draw_scale_bar(axes, frame)
            if scale:
                is_exceeded = bool(np.nanmax(values[self.located]) > scale.high)
                draw_colour_bar(figure, shaded, scale.label, frame.key_share, is_exceeded)
            return raster_url(figure)

    @cached_property
    def _rings_around_sites(self) -> list[Floats]:
        """The edge of the land that the sites span. Squares and a network show that by themselves."""
        if self._grid or self.backdrop.network or not np.isfinite(self._usual_spacing):
            return []
        import shapely

        hull = shapely.concave_hull(shapely.multipoints(self.positions[self.located]), ratio=_HULL_RATIO)
        margin = min(self._usual_spacing, _HULL_MARGIN * self.frame.size.max())
        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(hull.buffer(margin))]

    def _draw_dots(
        self, axes: Axes, values: Floats, scale: ColourScale | None, metres_per_inch: float
    ) -> ScalarMappable:
        # Where dots overlap, those with greater values lie on top.
        sites = self.located[np.argsort(np.nan_to_num(values[self.located]), kind="stable")]
        diameter = np.clip(_POINTS_PER_INCH * self._usual_spacing / metres_per_inch, *_DOT_DIAMETER_RANGE)
        colours, norm = palette(scale)
        return axes.scatter(
            self.positions[sites, 0],
            self.positions[sites, 1],
            s=diameter**2,
            c=values[sites],
            cmap=colours.with_extremes(bad=UNSHADED),
            norm=norm,
            linewidth=0,
            plotnonfinite=True,
            zorder=2,
        )

    @cached_property
    def _usual_spacing(self) -> float:
        """The median distance from a site to its nearest neighbour, in metres."""
        from scipy.spatial import KDTree

        distinct = np.unique(self.positions[self.located], axis=0)
        distances, _ = KDTree(distinct).query(distinct, k=2)  # The nearest point is the site itself.
        return float(np.median(distances[:, 1]))

    def _draw_squares(
        self, axes: Axes, values: Floats, scale: ColourScale | None, grid: SquareGrid
    ) -> ScalarMappable:
        def draw(squares: Floats, scale: ColourScale | None) -> ScalarMappable:
            colours, norm = palette(scale)
            return axes.imshow(
                squares,
                colours,
                norm,
                aspect="auto",
                interpolation="nearest",
                origin="lower",
                extent=grid.extent,
                zorder=2,
            )

        draw(grid.footprint(), None)  # A square without a value stays grey.
        return draw(grid.means(values[self.located]), scale)
