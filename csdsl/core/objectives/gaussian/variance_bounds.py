"""Choosing the bounds on variance reduction that the effort allows, and tightening their sum over the views."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, eigvalsh

from csdsl.core.linalg.algebra import MAX_DENSE_POINTS
from csdsl.core.linalg.conditioning import TINY_VARIANCE
from csdsl.core.linalg.covariance import Covariance, descending_eigenvalues
from csdsl.core.objectives.gaussian.mode_bounds import (
    NormBound,
    RelaxationBound,
    SampledBound,
    SpectralBound,
    ViewBound,
    attainable_spectrum,
)
from csdsl.core.objectives.gaussian.operators import is_sparsified
from csdsl.core.objectives.gaussian.partial_spectrum import partial_spectrum
from csdsl.core.objectives.gaussian.sampled_spectrum import sampled_spectrum
from csdsl.core.objectives.gaussian.view_readings import ViewReadings
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.utility import OutcomeRelaxation
from csdsl.core.problem import Effort, LinearBound
from csdsl.diagnostics import error
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats

_Spectrum = SpectralBound | NormBound | SampledBound

_ROUNDING_MARGIN = 1e-9  # added to every bound, whose scale is 1
_SEMIDEFINITE_TOLERANCE = 1e-9  # the share of each variance that is added before a matrix is tested

# The most points for a dense method, whatever the effort: they are held by memory.
_MAX_RELAXATION_POINTS = 4_000
# The work of each method in array entries, for each point cubed or, for the norm, each entry of the kernel.
_RELAXATION_WORK = 0.2
_NUGGET_WORK = 0.2
_ATTAINABLE_WORK = 0.3
_LONG_CLIMB_WORK = 100
_EIGENVALUE_WORK = 0.06
_NORM_WORK = 10
_TANGENT_WORK = 100  # for each view and outcome, in a step of a climb
_SOME_WORK = 0.25  # the share of the work that goes to a partial factor
_SMALL_REMAINDER = 0.03  # If that leaves no more than this share of its bound, nothing else is tried.

# Steps up the relaxed problem. More steps only tighten the bound.
_SHORT_CLIMB = 12
_LONG_CLIMB = 60
_SPECTRAL_CLIMB = 30
_STEPS_PER_SCORE = 3  # scoring a tangent takes a linear program, so only one in this many is scored


def variance_bounds(
    views: Sequence[ViewReadings], outcomes: Outcomes, counts: OutcomeRelaxation, effort: Effort
) -> Iterator[LinearBound]:
    """Yield bounds on what a plan adds to the variance that the known readings remove."""
    prior = views[0].view.covariance.unconditioned()
    if not prior.verified:
        if not effort.is_thorough:
            whole = sum(view.root_demand**2 @ view.view.covariance.variances(view.targets) for view in views)
            yield LinearBound(
                float(whole) + _ROUNDING_MARGIN, np.zeros(len(outcomes)), "range", is_rough=True
            )
            return
        _require_semidefinite(prior.spatial_factor())

    # The expected counts of the fractional plan with the most degrees of freedom.
    _, fullest = counts.maximize(np.sum([view.degrees_of_freedom for view in views], axis=0))
    cubes = sum(len(view.points) ** 3 + len(view.targets) ** 3 for view in views) / 2
    is_relaxed = cubes * _RELAXATION_WORK <= effort.work and cubes <= _MAX_RELAXATION_POINTS**3
    if is_relaxed:
        seeks_nugget = cubes * (_RELAXATION_WORK + _NUGGET_WORK) <= effort.work
        relaxations = [
            RelaxationBound(view, float(view.degrees_of_freedom @ fullest), seeks_nugget) for view in views
        ]
        if all(relaxation.is_reliable for relaxation in relaxations):
            is_long = effort.is_thorough or cubes * _LONG_CLIMB_WORK <= effort.work
            yield _climb(relaxations, counts, _LONG_CLIMB if is_long else _SHORT_CLIMB)
        if len(views) == 1 and cubes * (_RELAXATION_WORK + _NUGGET_WORK + _ATTAINABLE_WORK) <= effort.work:
            yield attainable_spectrum(views[0], outcomes).tangent(fullest)
        spectra: list[_Spectrum] = [
            SpectralBound(relaxation.eigenvalues, view.degrees_of_freedom)
            for relaxation, view in zip(relaxations, views, strict=True)
        ]
        is_rough = not seeks_nugget
    else:
        spectra, are_exact = _large_spectra(views, prior, fullest, effort)
        is_rough = not effort.is_thorough and (not are_exact or cubes <= _MAX_RELAXATION_POINTS**3)
    yield replace(_summed_tangent(spectra, fullest), is_rough=is_rough)
    if len(spectra) > 1:
        affordable_steps = int(effort.work / (_TANGENT_WORK * len(views) * len(outcomes)))
        climbed = _climb(spectra, counts, min(max(affordable_steps, _STEPS_PER_SCORE), _SPECTRAL_CLIMB))
        yield replace(climbed, is_rough=affordable_steps < _SPECTRAL_CLIMB and not effort.is_thorough)


def _large_spectra(
    views: Sequence[ViewReadings], prior: Covariance, fullest: Floats, effort: Effort
) -> tuple[list[_Spectrum], bool]:
    """Return a spectral bound for each view, and whether all rest on exact eigenvalues.

    Conditioning only lowers eigenvalues, so those of the prior will do. Slots of equal demand share them.
    """
    spatial = prior.spatial_factor()
    n_demands = len({readings.view.demand.tobytes() for readings in views})
    by_demand: dict[bytes, tuple[_Spectrum, bool]] = {}
    spectra: list[tuple[_Spectrum, bool]] = []
    for readings in reversed(views):  # The last has the most degrees of freedom, which suits most slots.
        degrees = readings.degrees_of_freedom
        is_conditioned = readings.view.covariance is not prior
        if is_conditioned and _affords_eigenvalues(len(readings.targets), effort.shared(len(views))):
            spectra.append((SpectralBound(_eigenvalues(readings.target_covariance()), degrees), True))
            continue
        covariance, demand = spatial, readings.view.demand
        if is_conditioned and len(views) == 1 and not is_sparsified(prior):
            covariance = readings.view.covariance
        if covariance.size > len(demand):
            # Time does not separate from space, so the demand is placed among all points.
            demand = np.bincount(readings.targets, readings.root_demand**2, covariance.size).astype(float)
        key = demand.tobytes()
        if key not in by_demand:
            n_ways = n_demands if covariance.size == len(readings.view.demand) else len(views)
            by_demand[key] = _best_spectrum(covariance, demand, degrees, fullest, effort.shared(n_ways))
        spectrum, is_exact = by_demand[key]
        spectra.append((replace(spectrum, degrees_of_freedom=degrees), is_exact))
    return [spectrum for spectrum, _ in spectra], all(is_exact for _, is_exact in spectra)


def _best_spectrum(
    covariance: Covariance, demand: Floats, degrees: Floats, fullest: Floats, effort: Effort
) -> tuple[_Spectrum, bool]:
    """Return the tightest spectral bound that the effort allows, and whether more effort would give the same."""
    targets = np.flatnonzero(demand)
    subject = (covariance, demand.tobytes())

    def find_eigenvalues() -> Floats | None:
        eigenvalues = covariance.eigenvalue_bounds(demand)
        if eigenvalues is not None or not _affords_eigenvalues(len(targets), effort):
            return eigenvalues
        roots = np.sqrt(demand[targets])
        return _eigenvalues(covariance.block(targets, targets) * roots * roots[:, None])

    eigenvalues = effort.once(("eigenvalues", *subject), find_eigenvalues)
    if eigenvalues is not None:
        return SpectralBound(eigenvalues, degrees), True

    def at_fullest(spectrum: _Spectrum) -> float:
        tangent = spectrum.tangent(fullest)
        return tangent.constant + float(tangent.weights @ fullest)

    some_work = _SOME_WORK * min(effort.work, thresholds.THOROUGH_BOUND_WORK / 20)
    partial = effort.once(
        ("partial factor", *subject),
        lambda: partial_spectrum(covariance, targets, demand[targets], degrees, some_work),
    )
    partial = replace(partial, degrees_of_freedom=degrees)
    spectra: list[_Spectrum | None] = [partial]
    if partial.remainder > _SMALL_REMAINDER * at_fullest(partial):
        rest = replace(effort, work=effort.work - some_work)
        spectra.append(
            sampled_spectrum(covariance, targets, demand[targets], degrees, float(degrees @ fullest), rest)
        )
        if spectra[-1] is None and (
            squared_norm := covariance.squared_norm_bound(demand, rest.work / _NORM_WORK)
        ):
            spectra.append(NormBound(squared_norm, degrees))
    return min(filter(None, spectra), key=at_fullest), False


def _affords_eigenvalues(n_targets: int, effort: Effort) -> bool:
    return n_targets <= MAX_DENSE_POINTS and _EIGENVALUE_WORK * n_targets**3 <= effort.work


def _eigenvalues(matrix: Floats) -> Floats:
    """Return the eigenvalues in falling order, and a last one of 0. Overwrites the matrix."""
    return descending_eigenvalues(eigvalsh(matrix, overwrite_a=True, check_finite=False, driver="evd"))


def _summed_tangent(views: Sequence[ViewBound], counts: Floats) -> LinearBound:
    tangents = [view.tangent(counts) for view in views]
    constant = sum(tangent.constant for tangent in tangents) + _ROUNDING_MARGIN
    weights = np.sum([tangent.weights for tangent in tangents], axis=0)
    method = " and ".join(dict.fromkeys(tangent.method for tangent in tangents))
    return LinearBound(constant, weights, method, is_sampled=any(tangent.is_sampled for tangent in tangents))


def _climb(views: Sequence[ViewBound], counts: OutcomeRelaxation, n_steps: int) -> LinearBound:
    """Return the tightest tangent met on the way up the relaxed problem.

    The least of all tangents is concave. Each of them is a bound, and the one at its maximum is the tightest.
    """
    tangent = _summed_tangent(views, counts.climb(None))
    best = tangent
    best_value = np.inf
    for steps_left in reversed(range(n_steps)):
        tangent = _summed_tangent(views, counts.climb(tangent.weights))
        if steps_left % _STEPS_PER_SCORE == 0:
            largest_sum, _ = counts.maximize(tangent.weights)
            if tangent.constant + largest_sum < best_value:
                best = tangent
                best_value = tangent.constant + largest_sum
    return best


def _require_semidefinite(covariance: Covariance) -> None:
    """Factorize a given matrix whole, since the bounds hold only for a true covariance."""
    jitter = _SEMIDEFINITE_TOLERANCE * covariance.diagonal() + TINY_VARIANCE
    try:
        cho_factor(covariance.dense() + np.diag(jitter), overwrite_a=True)
    except np.linalg.LinAlgError:
        message = "the matrix is not positive semidefinite, so it is no covariance"
        raise error("not-covariance", message, "estimate it from complete rows, or use empirical()") from None
