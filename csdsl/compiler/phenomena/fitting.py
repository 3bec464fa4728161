"""Fitting the numbers that a phenomenon's `kernel` and `temporal` leave out."""

import numpy as np

from csdsl.compiler.phenomena.domains import SiteDomain, correlation_at_lags
from csdsl.compiler.phenomena.history import fit_mean
from csdsl.compiler.phenomena.kernel_expressions import (
    filled,
    is_sample_covariance,
    kernel_calls,
    spatial_unknowns,
    temporal_unknowns,
)
from csdsl.core.gp.autocorrelation import WEAK_CORRELATION, Autocorrelation, autocorrelation, fit_lengths
from csdsl.core.gp.hyperparameters import UnknownLength, UnknownSd, fit_hyperparameters
from csdsl.core.gp.snapshots import Mean
from csdsl.core.gp.training import TrainingSet, validation_cut
from csdsl.data.tables.times import usual_step
from csdsl.diagnostics import error
from csdsl.language.ir import Expr
from csdsl.runtime.arrays import Floats, Ints

# Fitted numbers are rounded to the digits that are shown, so that the kernel as shown is the one in use.
_SIGNIFICANT_DIGITS = 4


def fit_spatial(domain: SiteDomain, kernel: Expr, noise: float) -> tuple[float, ...]:
    """Return a value for each of the kernel's `spatial_unknowns`. `noise` is the variance of a reading."""
    unknowns = spatial_unknowns(kernel)
    if not unknowns:
        return ()
    first = unknowns[0]
    if domain.training is None:
        hint = f"Give `{first.name}:`, or give the phenomenon a `history` or a `survey` to fit it to."
        raise error("missing", f"`{first.call.name}` has no `{first.name}`", hint, first.call.span)
    fitting_domain, residuals = _fitting_data(domain, domain.training, kernel)

    def covariance(values: Floats, sites: Ints) -> Floats:
        return fitting_domain.sample(sites).build(filled(kernel, unknowns, values.tolist())).dense()

    sought = [
        UnknownLength(fitting_domain.positions(unknown.call)) if unknown.name == "length" else UnknownSd()
        for unknown in unknowns
    ]
    values = fit_hyperparameters(covariance, sought, residuals, noise)
    if values is None:
        source = domain.training.snapshots.name
        message = f"{source} has too few distinct values or places to fit `{first.call.name}`"
        raise error("too-little-data", message, "Give `length:` and `sd:`, or more history.", first.call.span)
    return tuple(map(rounded, values))


def fit_temporal(
    temporal: Expr, training: TrainingSet, mean: Mean, step: float, noise: float
) -> tuple[float, ...]:
    """Return a length in seconds for each of the kernel's `temporal_unknowns`. Slots last `step` seconds."""
    unknowns = temporal_unknowns(temporal)
    call = unknowns[0].call
    source = training.snapshots.name
    observed = _autocorrelation_in_seconds(training, mean, step)
    if observed is None:
        message = f"{source} has too few evenly spaced snapshots to fit `{call.name}` in time"
        raise error("too-little-data", message, "Give its `length:`, or more history.", call.span)
    if observed.correlations[0] < WEAK_CORRELATION and observed.lags[0] > step:
        message = f"the snapshots of {source} are too far apart to show how alike two slots are"
        raise error("too-little-data", message, "Give `length:`, or history at a shorter step.", call.span)

    def correlation(lengths: Floats, lags: Floats) -> Floats:
        return correlation_at_lags(filled(temporal, unknowns, lengths.tolist()), lags)

    return tuple(map(rounded, fit_lengths(correlation, len(unknowns), observed, noise)))


def _fitting_data(domain: SiteDomain, training: TrainingSet, kernel: Expr) -> tuple[SiteDomain, Floats]:
    """Return the domain on which to fit a kernel, and the residuals (snapshots, sites) to fit it to.

    A sample covariance in the kernel would explain its own snapshots too well. So it is learned from the
    earlier ones, and the numbers around it are fitted to the later ones.
    """
    sample_covariance = next(filter(is_sample_covariance, kernel_calls(kernel)), None)
    if sample_covariance is None:
        return domain, training.residuals()
    cut = max(2, validation_cut(training.snapshots))
    earlier = training.earliest(cut)
    later = training.snapshots[cut:]
    earlier_domain = SiteDomain(domain.workspace, earlier)
    earlier_domain.build(sample_covariance)  # for its fit, with which the mean must agree
    mean = fit_mean(domain.workspace.sites, earlier, earlier_domain.fits).mean
    return earlier_domain, mean.over(later.local_times).departures(later.values)


def _autocorrelation_in_seconds(training: TrainingSet, mean: Mean, step: float) -> Autocorrelation | None:
    """Return the stations' autocorrelation, if the history shows any. Undated snapshots are a `step` apart."""
    snapshots = training.snapshots
    spacing = usual_step(np.diff(snapshots.times))
    if spacing is None or not len(training.stations):
        return None
    observed = autocorrelation(snapshots, mean, training.stations, spacing)
    if not len(observed.lags) or not observed.variance:
        return None
    return observed if snapshots.is_dated else observed._replace(lags=observed.lags * step)


def rounded(value: float) -> float:
    """Round a fitted number to the digits that are shown."""
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
