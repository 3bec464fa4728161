"""The stages of a model, from its data to its compiled form, each built when a command first needs it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from csdsl.language.ir import Spec

if TYPE_CHECKING:
    from csdsl.commands.locate import LocatedPlan
    from csdsl.compiler.cache import BuildCache
    from csdsl.compiler.compiled import CompiledModel
    from csdsl.data.tables.cells import Texts
    from csdsl.data.workspace import Workspace
    from csdsl.runtime.arrays import Floats


class LazyBuild:
    """One reading of a spec, and what has been made of it so far.

    Each stage imports its own code, so that loading a spec needs no NumPy and an audit needs no solver.
    """

    def __init__(self, spec: Spec, params: Mapping[str, object]) -> None:
        self.spec = spec
        self._params = params

    def successor(self, spec: Spec, params: Mapping[str, object]) -> LazyBuild:
        """Return the build of a changed spec, which reads and learns only what the changes touch.

        The two share their stores of files and of learned parts, but neither keeps the other alive.
        """
        from csdsl.compiler.cache import BuildCache
        from csdsl.data.workspace import Workspace

        successor = LazyBuild(spec, params)
        successor.workspace = Workspace(spec, params, self.workspace)
        successor.cache = BuildCache(successor.workspace, self.cache)
        return successor

    @cached_property
    def workspace(self) -> Workspace:
        """The spec's data."""
        from csdsl.data.workspace import Workspace

        return Workspace(self.spec, self._params)

    @cached_property
    def cache(self) -> BuildCache:
        """The phenomena and landing chances that are built from the data."""
        from csdsl.compiler.cache import BuildCache

        return BuildCache(self.workspace)

    @cached_property
    def compiled(self) -> CompiledModel:
        """The goal and the constraints, as a problem for the solvers."""
        from csdsl.commands.preflight import require_sound_contracts
        from csdsl.compiler.compiled import CompiledModel

        require_sound_contracts(self.workspace)
        return CompiledModel(self.cache)

    def locate(self, plan: object, allow_absent: bool = False) -> tuple[CompiledModel, LocatedPlan]:
        """Return a compiled model with room for a plan from anywhere, and the candidates that the plan names."""
        from csdsl.commands.locate import locate
        from csdsl.compiler.compiled import CompiledModel

        log = self.workspace.log(plan, "the plan")
        compiled = self.compiled
        if len(log) > compiled.feasible_set.max_size:
            compiled = CompiledModel(self.cache, len(log))
        return compiled, locate(compiled, log, allow_absent)

    def location_entropy(self, pool: str, sensors: Texts, times: Floats | None) -> Floats:
        """Return the entropy, in bits, of where each of these probes lands. The audit cannot work it out."""
        from csdsl.compiler.sensors.uncertainty import probe_bits

        bits = self.cache.location_bits(self.spec.pools[pool])
        return probe_bits(self.workspace, pool, bits, sensors, times)
