"""A phenomenon's `trend` as a matrix of covariates, at the sites and at the samples of any survey."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.sensors.senders import default_snap
from csdsl.core.gp.kriging import estimable_basis
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.surveys import SurveyRows
from csdsl.data.tables.cells import Texts, listing
from csdsl.data.tables.columns import fold
from csdsl.data.tables.expressions import Leaf, RowScope
from csdsl.data.tables.joins import JoinedColumn
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Cell, Column, Expr, Items
from csdsl.runtime.arrays import Floats, Ints

_MOST_TERMS = 200


class Trend(NamedTuple):
    """The covariates, each measured from its mean. The first is the constant 1."""

    matrix: Floats  # (rows, terms): the sites, and then any samples
    centres: Floats  # (terms,): what was taken off each
    terms: list[str]  # as the spec would write them
    sources: list[Expr | None]  # the covariate that each comes from

    def require_estimable(self, known: Ints, what: str) -> None:
        """Refuse a term whose effect at the other rows cannot be told from the `known` ones, which are `what`."""
        if _rank(self.matrix[known]) == _rank(self.matrix):
            return
        for count, (term, source) in enumerate(zip(self.terms, self.sources, strict=True), 1):
            if source and _rank(self.matrix[known, :count]) < _rank(self.matrix[:, :count]):
                hint = (
                    "Leave out the sites where it holds, merge it with another value, or drop the covariate."
                )
                raise error(
                    "too-little-data", f"{what} cannot show the effect of `{term}`", hint, source.span
                )


def read_trend(workspace: Workspace, trend: Items | None, survey: SurveyRows | None = None) -> Trend:
    """Evaluate a trend. Without one there is only the constant."""
    scopes = [_site_scope(workspace), *([sample_scope(workspace, survey)] if survey else [])]
    columns: dict[str, Floats] = {"1": np.ones(sum(scope.size for scope in scopes))}
    sources: list[Expr | None] = [None]
    for covariate in trend.items if trend else ():
        columns |= _terms(covariate, scopes)
        sources += [covariate] * (len(columns) - len(sources))
    matrix = np.column_stack(list(columns.values()))
    centres = np.append(0, matrix[:, 1:].mean(axis=0))
    return Trend(matrix - centres, centres, list(columns), sources)


def sample_scope(workspace: Workspace, survey: SurveyRows) -> RowScope:
    """Return a scope with a row for each sample. A column that the survey lacks is read at the nearest site."""
    at_sites = _site_scope(workspace)

    def resolve(leaf: Leaf) -> JoinedColumn:
        if isinstance(leaf, Column) and workspace.table(leaf.table).sheet.raster:
            joined = workspace.read_at(leaf, survey.places)
            problem = f"lies where {joined.table.name} has no value"
        elif coordinate := _coordinate(workspace, leaf, survey.places):
            return coordinate
        elif survey.table.has(leaf.name):
            return JoinedColumn(survey.table, survey.table.column(leaf.name), np.arange(len(survey.table)))
        else:
            joined = at_sites.resolve(leaf)
            sites = workspace.sites.nearest(survey.places, leaf.span, default_snap(workspace.sites))
            joined = joined._replace(rows=np.where(sites < 0, -1, joined.rows[sites]))
            workspace.notes.add(
                f"{survey.table.name} has no `{leaf.name}`, so each sample takes its nearest site's."
            )
            problem = f"is of a sample that lies at no site, and so has no `{leaf.name}`"
        hint = "Give the survey a column of that covariate, or leave the sample out with `where`."
        survey.table.refuse(joined.rows < 0, survey.column, problem, hint)
        return joined

    return RowScope(len(survey.table), resolve)


def category(call: Call, scopes: list[RowScope]) -> dict[str, Floats]:
    """Build `category(column)`."""
    return _indicators(call.arguments["column"], scopes)


def _site_scope(workspace: Workspace) -> RowScope:
    scope = workspace.site_scope()

    def resolve(leaf: Leaf) -> JoinedColumn:
        places = workspace.sites.coordinates
        return (places and _coordinate(workspace, leaf, places)) or scope.resolve(leaf)

    return RowScope(scope.size, resolve)


def _coordinate(workspace: Workspace, leaf: Leaf, places: Coordinates) -> JoinedColumn | None:
    """Return `x` and `y`, or `lon` and `lat`, from the positions. The tables' own may differ in system or unit."""
    names = ["lon", "lat"] if places.crs.is_geographic else ["x", "y"]
    if not isinstance(leaf, Cell) or fold(leaf.name) not in names:
        return None
    table = workspace.made(pd.DataFrame(places.values, columns=names), "the coordinates", leaf.span)
    return JoinedColumn(table, fold(leaf.name), np.arange(len(table)))


def _terms(covariate: Expr, scopes: list[RowScope]) -> dict[str, Floats]:
    if isinstance(covariate, Call) and covariate.type is Type.CELL:
        return covariate.entry.load(covariate.entry.builder, covariate.span)(covariate, scopes)
    text = covariate.span.one_line
    if isinstance(covariate, Leaf):
        joined = scopes[0].resolve(covariate)
        if not joined.table.holds_numbers(joined.column):
            return _indicators(covariate, scopes)
    if covariate.type is not Type.TRUTH:
        return {text: np.concatenate([scope.numbers(covariate) for scope in scopes])}
    holds, is_unknown = np.hstack([scope.condition(covariate) for scope in scopes])
    if is_unknown.any():
        message = f"a blank leaves this unknown at {is_unknown.sum():,} sites or samples"
        raise error("bad-cell", message, "Fill it in, or leave those out with `where`.", covariate.span)
    return {f"({text})": holds.astype(float)}


def _indicators(column: Expr, scopes: list[RowScope]) -> dict[str, Floats]:
    """Return a term for each value but the commonest. Letter case makes no difference."""
    texts = pd.Series(np.concatenate([_filled_texts(column, scope) for scope in scopes]))
    folded = texts.str.casefold()
    values = folded.value_counts().index
    if len(values) > _MOST_TERMS:
        message = f"this has {len(values):,} values, such as {listing(texts.unique())}, and the limit is {_MOST_TERMS}"
        raise error("past-limit", message, "Merge them into fewer classes.", column.span)
    spelled = texts.groupby(folded).first()
    return {
        f'({column.span.text} == "{spelled[value]}")': (folded == value).to_numpy(float)
        for value in values[1:]
    }


def _filled_texts(column: Expr, scope: RowScope) -> Texts:
    texts = scope.text(column)
    if (texts == "").any():
        scope.take(np.flatnonzero(texts == "")).numbers(column)  # It raises the error that names the blank.
    return texts


def _rank(matrix: Floats) -> int:
    return estimable_basis(matrix).shape[1]
