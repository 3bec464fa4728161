"""The builders of the kernels. Each takes a call and a domain, and returns the covariance over that domain."""

import numpy as np

from csdsl.compiler.phenomena.domains import Domain, SiteDomain
from csdsl.compiler.phenomena.history import fit_empirical
from csdsl.core.gp import graph_kernels
from csdsl.core.gp.anchored import anchor
from csdsl.core.gp.anisotropy import Anisotropy
from csdsl.core.gp.distance import distance_covariance
from csdsl.core.gp.kernels import RadialProfile
from csdsl.core.gp.training import FusedTrainingSet
from csdsl.core.gp.validation import validate_covariance
from csdsl.core.linalg.algebra import densify_if_small, independent, require_room
from csdsl.core.linalg.covariance import Covariance
from csdsl.diagnostics import error
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.ir import Call, Constant
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Ints

# The arrays of (anchors, sites) that anchoring holds at once.
_ANCHORING_ARRAYS = 4


def of_distance(call: Call, domain: Domain) -> Covariance:
    """Build any kernel of distance from its profile."""
    profile = profile_of(call)
    graph = domain.graph(call)
    if graph and graph.is_forest and profile.is_exponential:
        # Here the network's own distances give a covariance, so no embedding need stand in for them.
        exact = graph_kernels.forest_exponential(
            graph, domain.indices, call.number("length"), _variance(call)
        )
        return densify_if_small(exact)
    if anisotropy := anisotropy_of(call):
        return distance_covariance(profile, anisotropy.stretched(domain.oriented_positions(call)))
    return distance_covariance(profile, domain.positions(call))


def anisotropy_of(call: Call) -> Anisotropy | None:
    """Return the `angle` and the `ratio` of a kernel of distance, if it has them."""
    return Anisotropy(call.number("angle"), call.number("ratio")) if call.get("angle") else None


def profile_of(call: Call) -> RadialProfile:
    """Return the formula of a kernel of distance, with the call's numbers in it."""
    entry = call.entry_as(Kernel)
    numbers = {
        name: call.number(name)
        for name, argument in call.arguments.items()
        if isinstance(argument, Constant) and name not in ("sd", *Anisotropy._fields)
    }
    return entry.load(entry.profile, call.span)(variance=_variance(call), **numbers)


def white(call: Call, domain: Domain) -> Covariance:
    """Build variation that no two sites or times share."""
    return independent(np.full(len(domain.indices), _variance(call)))


def diffusion(call: Call, domain: SiteDomain) -> Covariance:
    """Build the heat kernel of a network."""
    graph = domain.graph(call)
    assert graph is not None
    covariance = graph_kernels.diffusion(graph, domain.indices, call.number("length"), _variance(call))
    return densify_if_small(covariance, thresholds.DENSE_DIFFUSION_SITES)


def free_field(call: Call, domain: SiteDomain) -> Covariance:
    """Build the Gaussian free field of a network."""
    graph = domain.graph(call)
    assert graph is not None
    covariance = graph_kernels.free_field(graph, domain.indices, call.number("length"), _variance(call))
    return densify_if_small(covariance)


def matrix(call: Call, domain: SiteDomain) -> Covariance:
    """Read a covariance that the user gave, and check that it is one."""
    workspace = domain.workspace

    def read() -> Covariance:
        return validate_covariance(workspace.matrix(call.arguments["path"]), workspace.sites.ids, call.span)

    return domain.part_of_whole(call, read)


def empirical(call: Call, domain: SiteDomain) -> Covariance:
    """Learn the regularized sample covariance of the history."""
    return domain.part_of_whole(call, lambda: _learn_among(None, call, domain))


def anchored(call: Call, domain: SiteDomain) -> Covariance:
    """Learn the covariance among the anchors, and carry it to the other sites by the inner kernel."""
    inner = domain.build(call.arguments["kernel"])
    if domain.is_sample:
        # Among the anchors the result does not depend on the inner kernel, so that is fitted on its own.
        return inner
    anchors = _anchors(call, domain)
    entries = _ANCHORING_ARRAYS * len(anchors) * inner.size
    require_room(entries, "anchoring", "Name fewer sites with `at:`.", call.span)
    return anchor(inner, anchors, _learn_among(anchors, call, domain).dense())


def shrink_of(call: Call) -> float | None:
    """Return a call's `shrink`; None if validation is to choose it."""
    return call.number("shrink") if call.get("shrink") else None


def _variance(call: Call) -> float:
    """Return sd². A `temporal` kernel has no `sd`, and a similarity need have none; it is then 1."""
    return call.number("sd") ** 2 if call.get("sd") else 1.0


def _anchors(call: Call, domain: SiteDomain) -> Ints:
    """Return the sites that `at` names, or else the stations."""
    anchors = domain.training_for(call).stations
    if at := call.get("at"):
        table = domain.workspace.table(at).filled()
        located = domain.workspace.sites.locate(table, table.need("id", "site"))
        anchors = np.unique(located[located >= 0])
    if not len(anchors):
        hint = "Anchors are sites with at least two values in `history`."
        raise error("too-little-data", "`anchored` has no site to anchor at", hint, call.span)
    return anchors


def _learn_among(sites: Ints | None, call: Call, domain: SiteDomain) -> Covariance:
    """Learn the history's covariance among some `sites`, or all."""
    training = domain.training_for(call)
    shrink = shrink_of(call)
    if isinstance(training, FusedTrainingSet):
        return training.covariance(shrink or 0.0, sites)
    fit = fit_empirical(domain.workspace.sites, training, shrink, call.span, among=sites)
    domain.fits.append(fit)
    return fit.covariance()
