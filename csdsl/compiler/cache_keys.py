"""What a cached result depends on, as a key. Where there is a choice, a key holds too much and not too little."""

import hashlib
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from csdsl.data.pools.records import dated_owners
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.types import Type
from csdsl.language.ir import (
    Call,
    Cell,
    Circle,
    Clause,
    Column,
    Consent,
    Constant,
    Expr,
    Filter,
    Node,
    OwnerCell,
    Pool,
    Region,
    Spec,
    Supplied,
)


class CacheKey(NamedTuple):
    """The inputs of a result, without the places where they are written."""

    inputs: Hashable
    filter_places: tuple[str, ...]  # the file, line and column of each `where`, which a note may cite


def cache_key(workspace: Workspace, inputs: object) -> CacheKey:
    """Return the key of `inputs`, which are parts of the spec and plain values, in tuples and lists.

    Each file and Python object that they name is stamped. The sites and the time zone are always added, and
    so are the rules of privacy if they can shape one of the tables.
    """
    spec = workspace.spec
    inputs = inputs, spec.sites, workspace.clock.zone
    if _may_be_shaped_by_privacy(workspace, inputs):
        # With dated terms, what is private depends on when the model is.
        is_dated = any(dated_owners(workspace, pool) is not None for pool in spec.pools.values())
        inputs = inputs, _privacy_inputs(spec), spec.time if is_dated else None
    places = tuple(str(node.span) for node in nodes_in(inputs) if isinstance(node, Filter))
    return CacheKey(_frozen(workspace, inputs), places)


def lasting_key(workspace: Workspace, inputs: object) -> str:
    """Return a digest of `inputs` alone, which another process makes alike. They may also hold arrays."""
    return hashlib.sha256(repr(_frozen(workspace, inputs, lasting=True)).encode(errors="replace")).hexdigest()


def reading_inputs(spec: Spec) -> object:
    """Return what decides where a log's rows were read, how noisy they are, and which of them are private."""
    return [_without_cost_and_past(pool) for pool in spec.pools.values()], _privacy_inputs(spec)


def landing_inputs(spec: Spec) -> object:
    """Return what a landing distribution depends on.

    A pool's zones are read together with its other terms. So a clause that reads a column counts too, for the
    notes that this may bring up.
    """
    clauses = [list(filter(_reads_columns, contract.clauses)) for contract in spec.contracts]
    return spec.time, reading_inputs(spec), clauses


def _without_cost_and_past(pool: Pool) -> Pool:
    """Leave out the two keys that do not bear on what a probe reads."""
    return pool.model_copy(update={"cost": None, "past": None})


def _reads_columns(clause: Clause) -> bool:
    return any(isinstance(node, Cell | OwnerCell | Column) for node in nodes_in(clause))


def _privacy_inputs(spec: Spec) -> object:
    """Return what decides which positions are private: who is in each pool, their zones, and their consent."""
    members = [(pool.name, pool.availability, pool.owners) for pool in spec.pools.values()]
    contracts = [
        (
            contract.pool,
            contract.condition,
            [clause for clause in contract.clauses if isinstance(clause, Circle | Region | Consent)],
        )
        for contract in spec.contracts
    ]
    return members, contracts


def _may_be_shaped_by_privacy(workspace: Workspace, inputs: object) -> bool:
    """Tell whether some table is a pool's traces, or is made from another's positions, as a grid is."""
    if not any(pool.kind.moves for pool in workspace.spec.pools.values()):
        return False
    tables = [node for node in nodes_in(inputs) if isinstance(node, Expr) and node.type is Type.TABLE]
    is_derived = any(isinstance(table, Call) and not table.get("path") for table in tables)
    return is_derived or any(map(workspace.is_traces, tables))


def nodes_in(value: object) -> Iterator[Node]:
    """Yield every node of the IR in a value."""
    if isinstance(value, Node):
        yield value
        value = _fields(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        for part in value:
            yield from nodes_in(part)


def _fields(node: Node) -> dict[str, object]:
    return {name: value for name, value in node if name != "span"}


def _frozen(workspace: Workspace, value: object, lasting: bool = False) -> Hashable:
    """Return a value in a hashable form, without spans, and with a stamp beside each source of data.

    A `lasting` form has the checksum of a Python object without its identity, and the digest of an array.
    """
    if isinstance(value, Supplied):
        stamp = workspace.stamp(workspace.supplied[value.name])
        return value.name, stamp[1:] if lasting and isinstance(stamp, tuple) else stamp
    if isinstance(value, Constant) and value.type is Type.PATH:
        return value.value, workspace.stamp(value.value)
    if isinstance(value, Node):
        return type(value), _frozen(workspace, _fields(value), lasting)
    if isinstance(value, dict):
        return tuple((name, _frozen(workspace, part, lasting)) for name, part in value.items())
    if isinstance(value, tuple | list):
        return tuple(_frozen(workspace, part, lasting) for part in value)
    if isinstance(value, np.ndarray):
        return tuple(value.tolist()) if value.dtype == object else hashlib.sha256(value.tobytes()).digest()
    return value
