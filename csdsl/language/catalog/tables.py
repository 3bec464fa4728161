"""The built-ins that read or make data: tables, areas, networks and fused histories."""

from dataclasses import dataclass

from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import (
    CHANCE,
    DURATION,
    LENGTH,
    NOT_NEGATIVE,
    NUMBER,
    PATH,
    POSITIVE,
    SHRINK,
    TABLE,
    TEXT,
    Parameter,
    Range,
    by_name,
    count,
    distance,
    positional,
    rows,
)
from csdsl.language.catalog.types import Type


@dataclass(frozen=True, kw_only=True)
class DataBuiltin(Builtin):
    """A built-in that reads or makes data."""

    reads_rows: bool  # it reads a file of rows, and its arguments name that file's columns and layout
    polygons: bool  # it is an area with an outline of its own, and so may be a private zone
    laid_over: str | None  # the parameter from whose positions it takes its extent, if it has one
    gridded: bool = False  # it has a value at any place, so it may stand for a number that varies
    lists_centres: bool = False  # it gives each owner any number of points, and not just one


# The arguments of `table` that name a column, with what that column holds.
ROLES = {
    "id": "ids",
    "lat": "latitudes",
    "lon": "longitudes",
    "x": "eastings",
    "y": "northings",
    "time": "times",
    "owner": "owner ids",
    "sensor": "sensor ids",
    "site": "site ids",
    "value": "values",
    "p": "chances",
    "pool": "pool names",
    "from": "the starts of links or trips",
    "to": "the ends of links or trips",
    "length": "link lengths",
    "route": "route ids",
    "trips": "numbers of trips",
    "scenario": "scenario ids",
    "impact": "impacts",
    "probability": "the scenarios' chances",
}
# What `dates:` may say in place of a strftime format.
DATE_WORDS = ("day first", "month first", "unix seconds", "unix milliseconds", "spreadsheet")
LATITUDE = Range("from -90 to 90", lambda value: abs(value) <= 90)
LONGITUDE = Range("from -180 to 180", lambda value: abs(value) <= 180)

# The column that `filename` adds to a table, and the roles that it may have.
FILENAME = "<filename>"
FILENAME_ROLES = ("id", "site", "sensor", "owner")

# The arguments of `table` that take one value or a list.
LISTED = ("missing", "real", "ignore")
_CELLS = (*NUMBER, *TEXT, Type.LIST)

_CRS = Parameter(
    "crs",
    TEXT,
    'The reference system, such as `"EPSG:28992"`, or `"local"` for metres on a plane of your own.',
)
_MISSING = Parameter("missing", _CELLS, "Values that stand for a blank. `[]` says that every value is real.")

TABLES = (
    DataBuiltin(
        name="table",
        result=Type.TABLE,
        doc=(
            "The rows of a file. Wherever a table is expected, a path stands for `table(path)`. "
            "For `id`, `site`, `sensor` or `owner`, the word `filename` takes the ids from the files' names."
        ),
        parameters=by_name(
            positional(
                "path",
                (Type.PATH, Type.LIST),
                "The file. Several, in a list or matched by `*`, are one table.",
            ),
            *(Parameter(role, TEXT, f"The column of {content}.") for role, content in ROLES.items()),
            Parameter("separator", TEXT, 'The character between cells; `"\\t"` is a tab.'),
            Parameter("decimal", TEXT, 'The decimal mark: `"."` or `","`.'),
            Parameter("encoding", TEXT, 'The text encoding, such as `"cp1250"`.'),
            count("header", "The line that holds the column names; 0 if none does."),
            Parameter("columns", (Type.LIST,), "Names for the columns.", item=Parameter("columns", TEXT)),
            Parameter(
                "dates", TEXT, ", ".join(f'`"{word}"`' for word in DATE_WORDS) + " or a strftime format."
            ),
            Parameter("zone", TEXT, "The time zone of times that carry no offset."),
            Parameter(
                "sheet",
                TEXT,
                "The sheet of a workbook, the file in an archive, the layer, or the points of GPX.",
            ),
            count("skip", "Lines to pass over at the top."),
            count("footer", "Lines to pass over at the bottom, not counting empty ones."),
            _MISSING,
            Parameter("real", _CELLS, "Values and ids that look like a code or a slip, and are meant."),
            Parameter(
                "ignore", (*TEXT, Type.LIST), "Columns of flags, units or kinds that make no difference."
            ),
            Parameter("every", DURATION, "History is averaged into steps of this length.", POSITIVE),
            Parameter("unit", TEXT, 'The unit of `x`, `y` and `length`: `"m"`, `"km"`, `"ft"` or `"mi"`.'),
            _CRS,
        ),
        type_rule="csdsl.language.typecheck.rules:table",
        builder="csdsl.data.builtins:table",
        reads_rows=True,
        polygons=False,
        laid_over=None,
    ),
    DataBuiltin(
        name="raster",
        result=Type.TABLE,
        doc=(
            "A GeoTIFF or NetCDF file. As sites, it has one for each cell with a value. As a demand or a number, it "
            "is read at the sites. With a time axis, it may be a `history`."
        ),
        parameters=by_name(
            PATH,
            Parameter("variable", TEXT, "The variable or the band, if there are several."),
            Parameter("name", TEXT, "The column of the values. Left out, the variable's name, or `value`."),
            _CRS,
            _MISSING,
        ),
        type_rule="csdsl.language.typecheck.rules:table",
        builder="csdsl.data.builtins:raster",
        reads_rows=False,
        polygons=False,
        laid_over=None,
        gridded=True,
    ),
    DataBuiltin(
        name="category",
        result=Type.CELL,
        doc="In a `trend`, a column of codes, which gets a term for each value. A column of texts is one anyway.",
        parameters=by_name(positional("column", (Type.CELL,), "The column.", varies=True)),
        builder="csdsl.compiler.phenomena.trend:category",
        reads_rows=False,
        polygons=False,
        laid_over=None,
    ),
    DataBuiltin(
        name="grid",
        result=Type.TABLE,
        doc="A site for each square that holds a row (with a `count` column), or that lies in an area.",
        parameters=by_name(
            positional("over", (*TABLE, Type.AREA), "Rows with coordinates, or an area to fill."),
            distance("spacing", "The side of a square."),
        ),
        builder="csdsl.data.builtins:grid",
        reads_rows=False,
        polygons=False,
        laid_over="over",
    ),
    DataBuiltin(
        name="region",
        result=Type.AREA,
        doc="The polygons of a GIS file.",
        parameters=by_name(PATH, Parameter("sheet", TEXT, "The layer, or the file in an archive."), _CRS),
        builder="csdsl.data.builtins:region",
        reads_rows=False,
        polygons=True,
        laid_over=None,
    ),
    DataBuiltin(
        name="around",
        result=Type.AREA,
        doc="The bounding box of a table's rows.",
        parameters=by_name(
            rows("Rows with coordinates."),
            Parameter("margin", LENGTH, "How far to reach past the outermost rows.", NOT_NEGATIVE),
        ),
        builder="csdsl.data.builtins:around",
        reads_rows=False,
        polygons=False,
        laid_over="table",
    ),
    DataBuiltin(
        name="network",
        result=Type.NETWORK,
        doc="A graph among the sites.",
        parameters=by_name(rows("Rows of from, to and length.")),
        builder="csdsl.data.builtins:network",
        reads_rows=False,
        polygons=False,
        laid_over=None,
    ),
    DataBuiltin(
        name="point",
        result=Type.POINT,
        doc="The centre of a private zone. Messages hide its digits.",
        parameters=by_name(
            positional("lat", NUMBER, "Degrees north; it comes first.", LATITUDE, varies=True),
            positional("lon", NUMBER, "Degrees east.", LONGITUDE, varies=True),
        ),
        builder="csdsl.data.pools.zones:point",
        reads_rows=False,
        polygons=False,
        laid_over=None,
    ),
    DataBuiltin(
        name="places",
        result=Type.POINT,
        doc="The centres of private zones, any number for each owner.",
        parameters=by_name(rows("Rows of owner, lat and lon.")),
        builder="csdsl.data.pools.places:places",
        reads_rows=False,
        polygons=False,
        laid_over=None,
        lists_centres=True,
    ),
    DataBuiltin(
        name="fuse",
        result=Type.FUSION,
        doc="A `history` from two sources, the second trusted up to just before the first critical point.",
        parameters=by_name(
            positional("complete", TABLE, "Snapshots without gaps."),
            positional("incomplete", TABLE, "Snapshots with gaps."),
            Parameter("weight", NUMBER, "Fix the weight of the incomplete rows.", CHANCE),
            Parameter("adversary", NUMBER, "The price at which an adversary reweights them.", POSITIVE),
            SHRINK,
        ),
        builder="csdsl.compiler.phenomena.history:build_fuse",
        reads_rows=False,
        polygons=False,
        laid_over=None,
    ),
)
