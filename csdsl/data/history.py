"""Past snapshots of a phenomenon, wide or long, joined to the sites by id."""

import re
from dataclasses import dataclass

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.data.cells import Texts, listing, lookup, quote
from csdsl.data.columns import fold
from csdsl.data.limits import check_size
from csdsl.data.sites import Sites
from csdsl.data.table import Table
from csdsl.diagnostics import Span, error


@dataclass(frozen=True, eq=False)
class History:
    name: str
    values: Floats  # (snapshots, sites), NaN for a gap, oldest first
    times: Floats | None  # Unix seconds

    @property
    def missing(self) -> Bools:
        """The sites with no value at all. Whether that matters is the caller's to say."""
        return np.asarray(np.isnan(self.values).all(axis=0))


def by_position(sites: Sites, count: int, name: str, span: Span | None) -> Ints | None:
    """Where each site is in an unlabelled array of `count`; None when in its own place."""
    if count == len(sites):
        return None
    if count == len(sites.declared):
        return lookup(sites.declared, sites.ids)
    hint = "An array has one column for each site, in the order of the sites table."
    raise error("bad-file", f"{name} has {count:,} columns for {len(sites):,} sites", hint, span)


def from_array(array: np.ndarray, sites: Sites, name: str, span: Span | None) -> History:
    order = by_position(sites, array.shape[1], name, span)
    values = np.asarray(array if order is None else array[:, order], dtype=float)
    if np.isinf(values).any():
        row, site = np.argwhere(np.isinf(values))[0]
        message = f"row {row + 1} of {name} is not finite at the site {quote(sites.ids[site])}"
        raise error("bad-cell", message, "Use NaN for a gap.", span)
    return History(name, values, None)


def from_table(table: Table, sites: Sites) -> History:
    wide = (lookup(sites.declared, table.columns) >= 0).sum() >= min(2, len(sites.declared))
    if not wide and (key := table.find("site", "id", "sensor")):
        return _long(table, sites, key)
    time = table.find("time")
    if time is None and table.columns[0] == "column 1":  # an index that was saved without a name
        time = table.columns[0]
    names = [name for name in table.columns if name != time and (time is None or fold(name) != "date")]
    found = _match(np.array(names, dtype=object), sites, table, "columns")
    if len(set(found[found >= 0])) < (found >= 0).sum():
        twice = sites.ids[np.bincount(found[found >= 0]).argmax()]
        raise error("duplicate", f"{table.name} has two columns for {quote(twice)}", "Keep one.", table.span)
    check_size(len(table) * len(sites), table.name, table.span)
    values = np.full((len(table), len(sites)), np.nan)
    values[:, found[found >= 0]] = table.block([names[k] for k in np.flatnonzero(found >= 0)], blanks=True)
    if time is None:
        return History(table.name, values, None)
    moments, real = _moments(table, time)
    if len(np.unique(moments)) < len(moments):
        table.notes.add(f"{table.name} repeats some times; each row is kept as a snapshot of its own.")
    order = np.argsort(moments, kind="stable")
    return History(table.name, values[order], moments[order] if real else None)


def _long(table: Table, sites: Sites, key: str) -> History:
    time = table.find("time")
    if time is None:
        message = f"{table.name} has its sites in the column {quote(key)}, and no time column"
        hint = "History has a column for each site, or is time, id, value; name the time with `time:`."
        raise error("unknown-column", message, hint, table.span)
    value = table.value_column(key, time, table.find("date"))
    codes, names = table.labels(key)
    site = _match(names, sites, table, "ids")[codes]
    table, site = table.take(site >= 0), site[site >= 0]
    moments, real = _moments(table, time)
    times, snapshot = np.unique(moments, return_inverse=True)
    check_size(len(times) * len(sites), table.name, table.span)
    readings = table.numbers(value, blanks=True)
    known = ~np.isnan(readings)
    cell, size = (snapshot * len(sites) + site)[known], len(times) * len(sites)
    counts = np.bincount(cell, minlength=size)
    if counts.max() > 1:
        table.notes.add(f"{table.name} has several values for one site and time; their mean is used.")
    values = np.bincount(cell, readings[known], size) / np.where(counts, counts, np.nan)
    return History(table.name, values.reshape(len(times), -1), times if real else None)


def _moments(table: Table, column: str) -> tuple[Floats, bool]:
    """What orders the rows, and whether that is Unix time. Small numbers only count steps or years."""
    first = table.take(np.arange(1)).text(column)[0]
    if "dates" not in table.options and re.fullmatch(r"-?\d{1,7}([.,]\d+)?", first):
        table.notes.add(f"{table.name}: {quote(column)} holds plain numbers, which only order the rows.")
        return table.numbers(column), False
    return table.times(column), True


def _match(names: Texts, sites: Sites, table: Table, what: str) -> Ints:
    """The site of each name, or -1. Names of no site are reported, and refused if they look like a slip."""
    found = sites.index(names)
    strange = np.flatnonzero((found < 0) & (lookup(sites.declared, names) < 0))
    if len(strange):
        unmatched = np.setdiff1d(np.arange(len(sites)), found)
        alike = {_likeness(sites.ids[site]): site for site in unmatched}
        for place in strange:
            site = alike.get(_likeness(names[place]))
            if site is not None and names[place].casefold() == sites.ids[site].casefold():
                found[place] = site
            elif site is not None:
                message = f"{table.name} has {quote(names[place])} where the site is {quote(sites.ids[site])}"
                raise error("unknown-id", message, "Ids are text: spell them alike in both.", table.span)
    if (found < 0).all():
        hint = (
            f"The sites are {listing(sites.ids)}. If the first line is data, say "
            "table(..., header: 0, columns: [...]); for long history, name the ids with `id:`."
        )
        raise error("unknown-id", f"none of the {what} of {table.name} is a site", hint, table.span)
    if len(unused := strange[found[strange] < 0]):
        table.notes.add(f"{table.name}: these {what} are no sites, and go unused: {listing(names[unused])}.")
    return found


def _likeness(name: str) -> str:
    return fold(name.removesuffix(".0")).removeprefix("x").lstrip("0")
