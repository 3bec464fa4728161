"""The builders of `coverage`, `facility_location` and `impact`, which differ only in their tables of scores."""

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.compiler.objective import ObjectiveContext, ObjectiveTerm
from csdsl.core.linalg.algebra import MAX_DENSE_POINTS, densify_if_small
from csdsl.core.linalg.covariance import Dense
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.facility_location.coverage_reach import CoverageReach
from csdsl.core.objectives.facility_location.dense_scores import DenseScores
from csdsl.core.objectives.facility_location.score_tables import ScoreTable, SparseScores
from csdsl.core.objectives.facility_location.state import SlotScores
from csdsl.core.objectives.facility_location.utility import FacilityLocation, ImpactAvoided
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.reach import SearchedByReach
from csdsl.data.tables.cells import lookup, pick
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Expr
from csdsl.runtime.arrays import Floats, chunks, row_entries
from csdsl.runtime.memory import require_memory
from csdsl.runtime.threads import thread_map

_MAX_PAIRS = 200_000_000  # of a sensor and a site within its radius
_MAX_REACH_ENTRIES = 60_000_000  # pairs of a probe and a point; the search by reach keeps a number for each
_BYTES_PER_PAIR = 25  # in the table, and in the pieces from which it is put together
_CHUNK_PAIRS = 2_000_000
_PAIR_SAMPLE = 200  # sensors, from which the number of pairs is estimated
_RADIUS_LEEWAY = 1 + 1e-9  # a site at exactly the radius is reached, however its distance rounds
_PROBABILITY_LEEWAY = 1e-6  # probabilities that sum to within this of 1 are scaled without a note


def coverage(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `coverage(table, demand:)` or `coverage(radius:, demand:)`. A site that is reached scores 1."""
    workspace = context.cache.workspace
    outcomes = context.outcomes()
    if listed := call.get("table"):
        table = _listed_coverage(workspace, listed)
    else:
        table = _coverage_within_radius(workspace, call, outcomes)
    demand = context.demand(call)
    slots = (
        _covered_by_slot(table, demand, outcomes)
        if context.is_drive_by
        else _by_slot(table, demand, outcomes)
    )
    utility = FacilityLocation(outcomes, slots, max_value=1.0)
    if not outcomes.certain.all() and outcomes.chance.shape[0] * demand.size <= _MAX_REACH_ENTRIES:
        return ObjectiveTerm(SearchedByReach(utility, CoverageReach(outcomes, slots)), call)
    return ObjectiveTerm(ExpectedUtility(utility), call)


def facility_location(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `facility_location(similarity, demand:)`."""
    workspace = context.cache.workspace
    outcomes = context.outcomes()
    similarity = call.arguments["similarity"]
    if similarity.type is Type.KERNEL:
        table = _kernel_similarity(workspace, similarity)
    else:
        table = _listed_similarity(workspace, similarity)
    slots = _by_slot(table, context.demand(call), outcomes)
    max_value = float(sum(slot.weights for slot in slots) @ table.highest())
    return ObjectiveTerm(ExpectedUtility(FacilityLocation(outcomes, slots, max_value)), call)


def impact(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `impact(table, undetected:)`. A site detects an event if it is read in any slot.

    What the language calls a scenario is an event here, since a scenario is a draw of where probes land.
    """
    workspace = context.cache.workspace
    outcomes = context.outcomes()
    impacts = workspace.table(call.arguments["table"]).filled()
    events = workspace.table(call.arguments["undetected"]).filled()
    table, undetected = _impact_avoided(workspace, impacts, events)
    if outcomes.readings.shape[1] == 1:
        rows = PointIndex(len(workspace.sites)).site(outcomes.readings[:, 0])
    else:
        table = _best_of_each_outcome(table, outcomes)
        rows = np.arange(len(outcomes))
    chances = _event_chances(workspace, events)
    utility = ImpactAvoided(outcomes, [SlotScores(table, chances, rows)], float(chances @ table.highest()))
    return ObjectiveTerm(ExpectedUtility(utility), call, baseline=float(chances @ undetected))


def _by_slot(table: ScoreTable, demand: Floats, outcomes: Outcomes) -> list[SlotScores]:
    """Return the scores of each slot, in which only that slot's readings count."""
    slots, sites = PointIndex(demand.shape[1]).split(outcomes.readings)
    return [
        SlotScores(table, weights, np.where(slots == slot, sites, -1).max(axis=1))
        for slot, weights in enumerate(demand)
    ]


def _covered_by_slot(table: ScoreTable, demand: Floats, outcomes: Outcomes) -> list[SlotScores]:
    """Return the coverage of each slot, where an outcome covers all that any of its readings in the slot does."""
    n_sites = demand.shape[1]
    is_read = outcomes.readings >= 0
    starts = np.append(0, np.cumsum(outcomes.n_readings))
    points = outcomes.readings[is_read]
    reads = csr_array(
        (np.ones(len(points), np.float32), points, starts), (len(outcomes), demand.size)
    ).tocsc()
    reaches = table.sparse().astype(np.float32)
    slots = []
    for slot, weights in enumerate(demand):
        counts = reads[:, PointIndex(n_sites).in_slot(slot)].tocsr() @ reaches
        covered = csr_array((np.ones(counts.nnz), counts.indices, counts.indptr), counts.shape)
        slots.append(SlotScores(SparseScores(covered), weights, np.arange(len(outcomes))))
    return slots


def _listed_coverage(workspace: Workspace, listed: Expr) -> ScoreTable:
    sites = workspace.sites
    table = workspace.table(listed).filled()
    sensors = sites.locate(table, table.need("sensor"))
    targets = sites.locate(table, table.need("site"))
    return SparseScores.of_entries(sensors, targets, np.ones(len(table)), (len(sites), len(sites)))


def _coverage_within_radius(workspace: Workspace, call: Call, outcomes: Outcomes) -> ScoreTable:
    """Return the table of which sites reach which. The rows of sites that no probe reads stay empty."""
    from scipy.spatial import KDTree

    n_sites = len(workspace.sites)
    positions = workspace.sites.positions(call.span)
    radius = call.number("radius") * _RADIUS_LEEWAY
    readable = np.unique(outcomes.sites_read(n_sites).sites)
    tree = KDTree(positions)

    sample = readable[:: 1 + len(readable) // _PAIR_SAMPLE]
    n_pairs = tree.query_ball_point(positions[sample], radius, return_length=True).mean() * len(readable)
    hint = "Use a smaller radius, or fewer sites."
    if n_pairs > _MAX_PAIRS:
        message = f"about {n_pairs:,.0f} pairs of sensor and site lie within this radius, past {_MAX_PAIRS:,}"
        raise error("too-large", message, hint, call.span)

    require_memory(_BYTES_PER_PAIR * n_pairs, "this radius", hint, call.span)

    def rows_of(chunk: slice) -> csr_array:
        sites = np.arange(chunk.start, chunk.stop)
        read = sites[is_readable[chunk]]
        pairs = KDTree(positions[read]).sparse_distance_matrix(tree, radius, output_type="ndarray")
        cells = (read - chunk.start).astype(np.int32)[pairs["i"]], pairs["j"].astype(np.int32)
        return csr_array((np.ones(len(pairs)), cells), (len(sites), n_sites))

    # A list of all pairs would take several times the memory of the table.
    is_readable = np.isin(np.arange(n_sites), readable)
    parts = chunks(n_sites, int(n_pairs / len(readable)), _CHUNK_PAIRS)
    return SparseScores(vstack(thread_map(rows_of, parts, "preparing"), format="csr"))


def _listed_similarity(workspace: Workspace, listed: Expr) -> ScoreTable:
    sites = workspace.sites
    table = workspace.table(listed).filled()
    sensor_column = table.need("sensor")
    site_column = table.need("site")
    sensors = sites.locate(table, sensor_column)
    targets = sites.locate(table, site_column)
    scores = table.numbers(table.value_column(sensor_column, site_column), low=0)
    return SparseScores.of_entries(sensors, targets, scores, (len(sites), len(sites)))


def _kernel_similarity(workspace: Workspace, expr: Expr) -> ScoreTable:
    if isinstance(expr, Call) and expr.entry_as(Kernel).stored:
        path = expr.arguments["path"]
        # A similarity need not be a covariance. Its range is needed anyway and shows a bad cell, so the slower,
        # checked reading is only for naming that cell.
        scores = DenseScores(Dense(workspace.matrix(path, checked=False)))
        return scores if scores.finite() else DenseScores(Dense(workspace.matrix(path)))
    from csdsl.compiler.phenomena.build import build_similarity

    kernel = build_similarity(workspace, expr)
    return DenseScores(densify_if_small(kernel, MAX_DENSE_POINTS))


def _impact_avoided(workspace: Workspace, impacts: Table, events: Table) -> tuple[SparseScores, Floats]:
    """Return the (sites, events) impact that a sensor avoids, and each event's impact if none detects it."""
    event_ids = events.ids("scenario", "id")
    undetected = events.numbers(events.need("impact"))
    event_column = impacts.need("scenario")
    labels = impacts.labels(event_column)
    event_of = pick(lookup(event_ids, labels.names), labels.codes, -1)
    hint = "Give it an undetected impact."
    impacts.refuse(event_of < 0, event_column, f"is not in {events.name}", hint, "unknown-id")
    avoided = undetected[event_of] - impacts.numbers(impacts.need("impact"))
    site_of = workspace.sites.locate(impacts, impacts.need("sensor", "site"))
    shape = len(workspace.sites), len(event_ids)
    return SparseScores.of_entries(site_of, event_of, avoided, shape), undetected


def _best_of_each_outcome(by_site: SparseScores, outcomes: Outcomes) -> SparseScores:
    """Return a table with a row for each outcome, which holds the best scores of the sites that it reads."""
    matrix = by_site.matrix
    n_sites, n_events = matrix.shape
    outcome_of, sites = outcomes.sites_read(n_sites)
    readings, entries = row_entries(matrix.indptr, sites)
    shape = len(outcomes), n_events
    return SparseScores.of_entries(outcome_of[readings], matrix.indices[entries], matrix.data[entries], shape)


def _event_chances(workspace: Workspace, events: Table) -> Floats:
    column = events.find("probability")
    chances = events.numbers(column, low=0) if column else np.ones(len(events))
    if not chances.any():
        message = f"every probability in {events.name} is 0"
        raise error("bad-cell", message, "Make some positive.", events.span)
    total = chances.sum()
    if column and abs(total - 1) > _PROBABILITY_LEEWAY:
        workspace.notes.add(f"{events.name}: the probabilities sum to {total:g}, and are scaled to 1.")
    return chances / total
