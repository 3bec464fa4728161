"""What the compiler makes of a spec, without solving it."""

from collections.abc import Iterator

import numpy as np

from csdsl.audit.identity import read_names
from csdsl.audit.probes import times_of
from csdsl.commands.build import LazyBuild
from csdsl.commands.health import data_health
from csdsl.commands.preflight import require_sound_contracts
from csdsl.compiler.campaign.specs import is_only_for_campaigns
from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.phenomena.occupancy import predict_belief, read_prior
from csdsl.compiler.verdict import SubmodularityVerdict
from csdsl.core.solvers.sample_size import value_sampling
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Pool, SolveSettings
from csdsl.results import Check, CrossValidation, PoolSummary, Samples, Step, Submodularity, Witness


def check(build: LazyBuild, options: SolveSettings) -> Check:
    """Describe the data and, if the spec is one for `solve`, how the model would be solved."""
    spec = build.spec
    workspace = build.workspace
    cache = build.cache
    only_for_campaigns = is_only_for_campaigns(spec)
    compiled = build.compiled if spec.goal and not only_for_campaigns else None
    cache.read_all()
    cache.note_transforms()
    if compiled is None:
        _read_remaining_data(workspace)
    if only_for_campaigns:
        from csdsl.commands.campaign.cycle import rehearse

        rehearse(workspace)
    known_pools = [pool for pool in spec.pools.values() if pool.availability or pool.owners]
    record = Check(
        model=spec.title,
        sites=len(workspace.sites) if spec.sites else 0,
        slots=workspace.clock.slots,
        only_for_campaigns=only_for_campaigns,
        pools=[_summarize_pool(workspace, compiled, pool) for pool in known_pools],
        data=list(data_health(workspace)),
        cross_validated=cross_validations(workspace),
        fitted={name: field.fitted for name, field in cache.fields.items() if field.fitted},
    )
    if compiled is not None:
        record = _with_route(record, compiled, options)
    # Any step above may add notes, so they are taken last.
    return record.model_copy(update={"notes": list(workspace.notes)})


def cross_validations(workspace: Workspace) -> dict[str, CrossValidation]:
    """Return the error on held-out samples of each phenomenon that has a survey."""
    surveyed = [phenomenon for phenomenon in workspace.spec.phenomena.values() if phenomenon.survey]
    if not surveyed:
        return {}
    from csdsl.compiler.phenomena.learning import survey_model

    found = {
        phenomenon.name: survey_model(workspace, phenomenon).cross_validation() for phenomenon in surveyed
    }
    return {name: validation for name, validation in found.items() if validation}


def _read_remaining_data(workspace: Workspace) -> None:
    """Read what compiling a goal would read, so that its faults are reported for a spec without one."""
    for phenomenon in workspace.spec.phenomena.values():
        if phenomenon.occupancy is not None:
            read_prior(workspace, phenomenon)
            if phenomenon.readings:
                predict_belief(workspace, phenomenon)
    require_sound_contracts(workspace)
    for pool in workspace.spec.pools.values():
        if pool.past:
            past = workspace.log(pool.past)
            read_names(workspace, past)
            times_of(past)


def _summarize_pool(workspace: Workspace, compiled: CompiledModel | None, pool: Pool) -> PoolSummary:
    roster = workspace.roster(pool.name)
    has_unknown_terms = workspace.terms(pool.name).closed  # (owners,)
    n_owners = len(has_unknown_terms)
    is_never_probed = has_unknown_terms
    if compiled is not None:
        for pool_candidates in compiled.candidates.pools:
            if pool_candidates.pool.name == pool.name:
                is_usable = compiled.feasible_set.usable[pool_candidates.indices]
                n_usable = np.bincount(pool_candidates.owners, weights=is_usable, minlength=n_owners)
                is_never_probed = n_usable == 0
    return PoolSummary(
        name=pool.name,
        sensors=len(roster),
        owners=n_owners,
        never_probed=int(is_never_probed.sum()),
        fail_closed=int(has_unknown_terms.sum()),
    )


def _with_route(record: Check, compiled: CompiledModel, options: SolveSettings) -> Check:
    """Return the record with the fields that say how the model would be solved."""
    route = compiled.route(options)
    samples = Samples(search=0, value=0)
    if compiled.objective.n_sampled_means:
        sampling = value_sampling(compiled.objective, route.config.epsilon, options.delta, options.seed)
        samples = Samples(search=route.config.search.count, value=sampling.count)
    fields = {
        "candidates": int(compiled.feasible_set.usable.sum()),
        "constraints": compiled.constraint_class.name,
        "submodular": describe_verdict(compiled),
        "solver": route.config.solver,
        "guarantee": route.guarantee,
        "why_no_guarantee": route.why_no_guarantee,
        "samples": samples,
        "memory_bytes": int(compiled.peak_bytes(route)),
    }
    return record.model_copy(update=fields)


def describe_verdict(compiled: CompiledModel) -> Submodularity:
    """Return the verdict on the objective in the user's own names, with its derivation and any witness."""
    verdict = compiled.verdict
    smallest_unproved = verdict.culprit()
    derivation = []
    culprit = None
    for part, depth in _walk(verdict):
        step = _describe_step(part, depth)
        derivation.append(step)
        if part is smallest_unproved:
            culprit = step
    return Submodularity(
        verdict=verdict.verdict,
        reason=verdict.reason,
        witness=_witness(compiled),
        derivation=derivation,
        culprit=culprit,
    )


def _walk(verdict: SubmodularityVerdict, depth: int = 0) -> Iterator[tuple[SubmodularityVerdict, int]]:
    """Yield the verdict and then those on its parts, each with its depth."""
    yield verdict, depth
    for part in verdict.parts:
        yield from _walk(part, depth + 1)


def _describe_step(verdict: SubmodularityVerdict, depth: int) -> Step:
    span = verdict.term.span
    return Step(
        expression=span.one_line,
        line=span.line,
        column=span.column,
        depth=depth,
        verdict=verdict.verdict,
        reason=verdict.reason,
    )


def _witness(compiled: CompiledModel) -> Witness | None:
    violation = compiled.verdict.violation
    if violation is None:
        return None
    name = compiled.candidates.name
    return Witness(
        base=[name(candidate) for candidate in violation.base],
        added=name(violation.added),
        probe=name(violation.probe),
        gain_before=violation.before,
        gain_after=violation.after,
    )
