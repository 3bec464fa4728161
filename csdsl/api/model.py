"""A model and its methods. Numerical libraries are imported only when a method needs them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Literal, Unpack

from csdsl.api.campaign import Campaign
from csdsl.api.lazy import LazyModule
from csdsl.api.moments import duration_seconds
from csdsl.api.options import Scheduler, SolveOptions
from csdsl.api.session import session
from csdsl.api.tables import TableLike, paths_in, source_of
from csdsl.commands.build import LazyBuild
from csdsl.diagnostics import CsdslError
from csdsl.language.ir import SolveSettings, Spec
from csdsl.language.stamps import stamps
from csdsl.language.typecheck.options import override
from csdsl.runtime.outputs import PathLike, check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from csdsl import results
    from csdsl.api import answers
    from csdsl.audit import findings
    from csdsl.commands.campaign import replay_record
    from csdsl.compiler.cache import BuildCache
    from csdsl.compiler.compiled import CompiledModel
    from csdsl.data.workspace import Workspace
else:
    pd = LazyModule("pandas")
    results = LazyModule("csdsl.results")
    answers = LazyModule("csdsl.api.answers")
    findings = LazyModule("csdsl.audit.findings")
    replay_record = LazyModule("csdsl.commands.campaign.replay_record")

# A thread that saw the new stamps with the old data would plan under terms that no longer hold.
_REFRESHING = threading.Lock()


class Model:
    """A checked spec, with a method for each command. `load` and `loads` make one.

    Each method first reads the spec and its files again if they have changed, and so too a data frame
    that serves as `owners`, `past` or `readings`. Any other data frame or array is read once.

    Examples
    --------
    >>> model = csdsl.load("air.cs")
    >>> model.validate(model.solve()).ok
    True
    """

    spec: Spec
    """The typed form of the spec, as it was last read."""

    def __init__(self, read_spec: Callable[..., Spec], params: Mapping[str, object]) -> None:
        started = perf_counter()
        self._read_spec = read_spec
        self._params = dict(params)
        self.spec = read_spec(params=self._params)
        self._parse_seconds = perf_counter() - started
        self._stamps = stamps(self.spec, self._params)
        self._build = LazyBuild(self.spec, self._params)

    def __repr__(self) -> str:
        return f"<csdsl model {self.spec.title or self.spec.file!r}>"

    @property
    def notes(self) -> list[str]:
        """What reading the data has brought up so far."""
        return list(self._workspace.notes)

    def with_params(self, params: Mapping[str, object]) -> Model:
        """Return a variant of this model, which reads and learns only what the changes touch.

        Parameters
        ----------
        params : mapping
            New values for some parameters, as for `load`. The others keep theirs.

        Returns
        -------
        Model

        Raises
        ------
        CsdslError
            If a parameter does not fit the spec.

        Examples
        --------
        >>> len(csdsl.load("air.cs").with_params({"keep": 3}).solve().probes)
        3
        """
        self._refresh()
        variant = Model(self._read_spec, self._params | dict(params))
        variant._build = self._build.successor(variant.spec, variant._params)
        return variant

    def check(self, **options: Unpack[SolveOptions]) -> results.Check:
        """Read and check the data, and say how the model would be solved, without solving it.

        Parameters
        ----------
        **options : SolveOptions
            As for `solve`.

        Returns
        -------
        Check
            The data's health, and the verdict, constraint class, solver, guarantee and sample counts.

        Raises
        ------
        Infeasible
            If no plan can meet the constraints.
        CsdslError
            If the data or an option is wrong.

        Examples
        --------
        >>> csdsl.load("air.cs").check().constraints
        'count'
        """
        self._refresh()
        settings = self._settings(options)
        from csdsl.commands.check import check

        with session():
            return check(self._build, settings)

    def solve(self, scheduler: Scheduler | None = None, **options: Unpack[SolveOptions]) -> answers.Plan:
        """Find a plan, estimate its value, and bound the best possible one.

        Parameters
        ----------
        scheduler : str or distributed.Client, optional
            A Dask cluster to spread the work over. By default all work is local.
        **options : SolveOptions
            `epsilon`, `delta`, `seed`, `solver`, `polish`, `certify`, `search`, `validate` and `nodes`.
            Each overrides the spec's `solve` block.

        Returns
        -------
        Plan

        Raises
        ------
        Infeasible
            If no plan meets the constraints, or none was found that reaches the target.
        CsdslError
            If the spec has no goal, the data or an option is wrong, or the cluster fails.

        Examples
        --------
        >>> plan = csdsl.load("air.cs").solve(seed=1, polish=False)
        >>> plan.value.estimate <= plan.certificate.bound
        True
        """
        self._refresh()
        settings = self._settings(options)
        from csdsl.commands.solve import solve

        with session(scheduler):
            record, solution = solve(self._build, settings, self._parse_seconds)
        return answers.plan_answer(record, solution, list(self.spec.sources))

    def validate(
        self, plan_or_log: answers.Plan | TableLike | None = None, as_plan: bool | None = None
    ) -> findings.Audit:
        """Audit a plan against the contracts and constraints, or a probe log against the contracts.

        Parameters
        ----------
        plan_or_log : Plan or TableLike, optional
            Without it, the contracts themselves are checked and, if the spec has a goal, each clause is priced.
        as_plan : bool, optional
            Whether the table is a plan or a log. By default its form decides.

        Returns
        -------
        Audit
            A breach is a finding and raises nothing, so look at `ok`.

        Raises
        ------
        CsdslError
            If the spec has no pool of sensors, or a table cannot be read.

        Examples
        --------
        >>> csdsl.load("month_audit.cs").validate("february_log.csv").ok
        False
        """
        self._refresh()
        from csdsl.commands.validate import validate

        with session():
            return validate(self._build, source_of(plan_or_log), as_plan)

    def contracts(
        self, folder: PathLike, plan_or_log: answers.Plan | TableLike | None = None
    ) -> dict[str, Path]:
        """Write a page for each owner under contract, with their terms, probes and pay.

        Parameters
        ----------
        folder : str or path
            It is made if need be. This spec's earlier pages of owners who are gone are removed from it.
        plan_or_log : Plan or TableLike, optional
            The probes to show. Without it, the pages hold the terms alone.

        Returns
        -------
        dict
            The path of each owner's page, by the owner's id.

        Raises
        ------
        CsdslError
            If no owner is under contract, a table cannot be read, or a page cannot be written.

        Examples
        --------
        >>> csdsl.load("month_audit.cs").contracts("pages", "february_log.csv")["d25"].name
        'd25.html'
        """
        self._refresh()
        from csdsl.reports.html.owner_pages import write_pages

        with session():
            return write_pages(self._workspace, source_of(plan_or_log), folder, entropy_source=self._build)

    def evaluate(
        self,
        plan: answers.Plan | TableLike,
        test: TableLike | None = None,
        scheduler: Scheduler | None = None,
        *,
        traces: TableLike | None = None,
        **options: Unpack[SolveOptions],
    ) -> results.Evaluation:
        """Give the value of any plan, beside that of random plans which spend no more.

        Parameters
        ----------
        plan : Plan or TableLike
            A table needs a `sensor` column, a `time` if the model has slots, and a `pool` if ids repeat
            between pools. The plan need not be feasible.
        test : TableLike, optional
            A history that the model has not seen, on which to measure the plan's error.
        scheduler : str or distributed.Client, optional
            As for `solve`.
        traces : TableLike, optional
            Later fixes of the same fleet. The plan is replayed on each whole day of them.
        **options : SolveOptions
            As for `solve`. Only `epsilon`, `delta` and `seed` have an effect.

        Returns
        -------
        Evaluation

        Raises
        ------
        CsdslError
            If the plan names a probe that the model lacks, or a table or an option is wrong.

        Examples
        --------
        >>> model = csdsl.load("air.cs")
        >>> error = model.evaluate(model.solve(), test="air_later.csv.gz").error
        >>> error.plan < error.none
        True
        """
        self._refresh()
        settings = self._settings(options)
        from csdsl.commands.evaluate import evaluate

        with session(scheduler):
            compiled, located = self._build.locate(source_of(plan), allow_absent=True)
            return evaluate(compiled, located, source_of(test), source_of(traces), settings)

    def predict(
        self,
        readings: TableLike | None = None,
        phenomenon: str | None = None,
        *,
        above: float | None = None,
        each_time: bool = False,
        save_to: Iterable[PathLike] | PathLike = (),
    ) -> pd.DataFrame:
        """Estimate a phenomenon at every site from readings.

        Parameters
        ----------
        readings : TableLike, optional
            A log of readings. The phenomenon's own `readings` and `survey` count too, so it may be left out.
        phenomenon : str, optional
            Which phenomenon to estimate, if the spec has several.
        above : float, optional
            A limit, whose chance of being passed is added as `chance_above`.
        each_time : bool, optional
            In a model without slots, estimate every time of the log from its own readings.
        save_to : path or iterable of paths, optional
            Files to write the estimates to: `.json`, `.csv`, `.html`, `.gpkg` or, for a grid, `.tif` or `.nc`.

        Returns
        -------
        pandas.DataFrame
            A row for each slot and site, with `site`, `time` (if there are slots), `estimate`, `sd`, `median`,
            the 95% interval from `low` to `high`, and any coordinates. In a search, `estimate` is the chance that
            the site holds an asset, and `prior` was that chance before.

        Raises
        ------
        CsdslError
            If it is not clear which phenomenon is meant, a table is wrong, or a file cannot be written.

        Examples
        --------
        >>> readings = pd.DataFrame({"site": ["st01"], "value": [14.0]})
        >>> list(csdsl.load("air.cs").predict(readings, save_to="estimates.csv"))
        ['site', 'estimate', 'sd', 'median', 'low', 'high', 'lat', 'lon']
        """
        self._refresh()
        from csdsl.commands.predict import predict
        from csdsl.reports.files import ESTIMATE_FORMATS, save_estimates
        from csdsl.reports.places import with_coordinates

        inputs = [*self.spec.sources, *paths_in(readings)]
        outputs = check_outputs(save_to, inputs, ESTIMATE_FORMATS)
        with session():
            estimates = predict(self._build, source_of(readings), phenomenon, above, each_time)
            for output in outputs:
                save_estimates(estimates, output, inputs)
            return with_coordinates(estimates.frame, "site", estimates.workspace.sites)

    def sweep(
        self,
        settings: Mapping[str, object],
        test: TableLike | None = None,
        scheduler: Scheduler | None = None,
        **options: Unpack[SolveOptions],
    ) -> answers.Sweep:
        """Find a plan for each combination of some parameters' values.

        Parameters
        ----------
        settings : mapping
            The values of each parameter, or its single value. There may be up to 1,000 combinations.
        test : TableLike, optional
            A history that the model has not seen, on which to measure each plan's error.
        scheduler : str or distributed.Client, optional
            A Dask cluster, whose workers then solve the combinations side by side.
        **options : SolveOptions
            As for `solve`.

        Returns
        -------
        Sweep
            A combination that no plan meets raises nothing: its point says why it has no plan.

        Raises
        ------
        CsdslError
            If there are no combinations or too many, or a value, a table or an option is wrong.

        Examples
        --------
        >>> curve = csdsl.load("air.cs").sweep({"keep": [2, 4, 8]}).to_frame()
        >>> curve["value"].is_monotonic_increasing
        True
        """
        self._refresh()
        from csdsl.commands.sweep import Variant, combinations, sweep

        changes = combinations(settings)
        variants = []
        inputs = paths_in(test)
        with session(scheduler):
            model = self
            for change in changes:
                # Each variant is made from the last, with which it has most in common.
                model = model.with_params(change)
                variants.append(Variant(change, model._compiled, model._settings(options)))
                inputs += model.spec.sources
            points = sweep(variants, source_of(test))
        return answers.sweep_answer(points, list(dict.fromkeys(inputs)))

    def campaign(self, ledger: PathLike) -> Campaign:
        """Return the live campaign that runs this model and keeps its probes in a file.

        Parameters
        ----------
        ledger : str or path
            The SQLite file, which the first `next` makes.

        Returns
        -------
        Campaign

        Examples
        --------
        >>> csdsl.load("campaign.cs").campaign("unused.db").status().probes
        0
        """
        return Campaign(self._current_workspace, ledger)

    def replay(
        self,
        traces: TableLike,
        knows: Literal["nothing", "online", "positions"] = "nothing",
        delay: str | timedelta | float = 0,
        scheduler: Scheduler | None = None,
    ) -> replay_record.CampaignReplay:
        """Run the campaign's loop on recorded days, to see what it would deliver and cost.

        Parameters
        ----------
        traces : TableLike
            Fixes of the same fleet, on days that the spec's own traces do not have.
        knows : "nothing", "online" or "positions"
            What the campaign is told before each slot.
        delay : str, timedelta or number, optional
            How old that knowledge is, such as `"15 min"`. A number is seconds.
        scheduler : str or distributed.Client, optional
            A Dask cluster, whose workers must see the spec's files at the same paths.

        Returns
        -------
        CampaignReplay

        Raises
        ------
        CsdslError
            If the spec cannot run as a campaign or has no pool of traces, or a table or an option is wrong.

        Examples
        --------
        >>> model = csdsl.load("campaign.cs", {"end": "2026-03-02 16:30", "budget": 5})
        >>> model.replay("car_later.csv.gz", knows="positions").audit.ok
        True
        """
        from csdsl.commands.campaign.replay import replay

        self._refresh()
        with session(scheduler):
            return replay(self._cache, source_of(traces), knows, duration_seconds(delay))

    def _current_workspace(self) -> Workspace:
        with _REFRESHING:
            self._refresh()
            return self._workspace

    @property
    def _workspace(self) -> Workspace:
        return self._build.workspace

    @property
    def _cache(self) -> BuildCache:
        return self._build.cache

    @property
    def _compiled(self) -> CompiledModel:
        return self._build.compiled

    def _settings(self, options: SolveOptions) -> SolveSettings:
        """Return the spec's `solve` block with these options in place of its own."""
        return override(self.spec.options, options)

    def _refresh(self) -> None:
        """Read the spec again if an input has changed: a plan made on stale terms could break a contract."""
        if stamps(self.spec, self._params) == self._stamps:
            return
        try:
            self.spec = self._read_spec(params=self._params)
        except CsdslError as failure:
            # A spec that was loaded from a temporary file outlives that file.
            fault = failure.diagnostics[0]
            is_spec_gone = fault.code == "missing-file" and fault.span is None
            if not is_spec_gone:
                raise
        self._stamps = stamps(self.spec, self._params)
        self._build = self._build.successor(self.spec, self._params)
