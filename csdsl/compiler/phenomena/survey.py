"""A phenomenon from one survey: its kernel is fitted to the samples, and the field is conditioned on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.phenomena.domains import PlacesDomain
from csdsl.compiler.phenomena.kernel_expressions import kernel_text, spatial_unknowns
from csdsl.compiler.phenomena.prior import LearnedPrior
from csdsl.compiler.phenomena.scales import survey_transforms, transform_word, transformed_means
from csdsl.compiler.phenomena.survey_kernel import fitted_kernel, form_to_fit, without_white
from csdsl.compiler.phenomena.trend import read_trend, sample_scope
from csdsl.core.gp.anisotropy import in_local_axes
from csdsl.core.gp.kriging import Kriging, KrigingErrors, SampleReadings, estimable_basis
from csdsl.core.gp.learning.variogram import Survey, fit_variogram
from csdsl.core.gp.snapshots import Mean
from csdsl.core.gp.transforms import NORMAL_95, Transform
from csdsl.core.linalg.algebra import require_room
from csdsl.data.surveys import read_survey
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, error
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.ir import Expr, Phenomenon
from csdsl.results import CrossValidation
from csdsl.runtime.arrays import Floats, Ints

_FEWEST_SAMPLES = 10  # beyond the terms of the trend, to fit a kernel to
_KRIGING_MATRICES = 3  # of (samples, samples)
_SAME_PLACE_DECIMALS = 3  # A sample within a millimetre of a site is at that site.
_FOLDS = 5
_EXPLAINED = 1e-9  # A trend that leaves less than this share of the values' spread leaves nothing to fit.


class _Fit(NamedTuple):
    """A kernel with all its numbers, and the field that it gives."""

    kernel: Expr
    transform: Transform
    between_sites: Expr  # the kernel without any nugget that lies within a square
    nugget: float  # the variance of that
    kriging: Kriging
    known_means: Floats  # at every point; 0 if the mean is unknown


class SurveyModel:
    """A phenomenon's survey with its sites. Points are numbered with the sites first, and then the samples."""

    def __init__(self, workspace: Workspace, phenomenon: Phenomenon, noise: float) -> None:
        """`noise` is the variance of a measurement."""
        assert phenomenon.survey is not None and phenomenon.kernel is not None
        self._phenomenon = phenomenon
        self._kernel = phenomenon.kernel
        self._span = phenomenon.survey.span
        rows = read_survey(workspace, phenomenon.survey)
        self._name = rows.table.name
        hint = "Thin it, or map one part of the area at a time."
        require_room(_KRIGING_MATRICES * len(rows.values) ** 2, f"kriging {self._name}", hint, self._span)
        self._n_sites = len(workspace.sites)
        self._samples = self._n_sites + np.arange(len(rows.values))
        self._positions = in_local_axes(
            np.vstack([workspace.sites.positions(self._span), rows.places.positions()])
        )

        self._trend = read_trend(workspace, phenomenon.trend, rows)
        self._trend.require_estimable(self._samples, f"the samples of {self._name}")
        self._covariates = self._trend.matrix
        self._means = None
        if phenomenon.mean:
            scopes = workspace.site_scope(), sample_scope(workspace, rows)
            self._means = np.concatenate([scope.numbers(phenomenon.mean) for scope in scopes])
            self._covariates = self._covariates[:, :0]
        at_samples = slice(self._n_sites, None)
        means = None if self._means is None else self._means[at_samples]
        self._survey = Survey(
            self._positions[at_samples], rows.values, self._covariates[at_samples], means, noise
        )

        self._word = transform_word(workspace.spec, phenomenon)
        self._transforms = survey_transforms(self._word, rows)
        self._form = form_to_fit(self._kernel, phenomenon.has_default_kernel)
        fits_nugget = any(
            unknown.call.entry_as(Kernel).diagonal for unknown in spatial_unknowns(self._kernel)
        )
        self._is_within_square = phenomenon.nugget == "square" or (fits_nugget and phenomenon.nugget is None)

    def prior(self) -> LearnedPrior:
        """Return the field at the sites, given all samples."""
        fit = self._fit(np.arange(len(self._samples)))
        sites = np.arange(self._n_sites)
        mean, variances = fit.kriging.moments(sites)
        kernel = PlacesDomain(self._positions[sites]).build(fit.between_sites)
        return LearnedPrior(
            Mean(mean + fit.known_means[sites]),
            KrigingErrors(fit.kriging, kernel, variances),
            transform=fit.transform,
            is_surveyed=True,
            nugget=fit.nugget,
            fitted_to_survey=self._text(fit) if self._form else None,
        )

    def cross_validation(self) -> CrossValidation | None:
        """Estimate each fifth of the samples from the others, fitting all anew. None if those are too few."""
        values = self._survey.values
        if len(values) < _FOLDS:
            return None
        folds = np.random.default_rng(0).permutation(len(values)) % _FOLDS
        estimates, medians, by_mean = np.empty((3, len(values)))
        is_held = np.empty(len(values), bool)
        for fold in range(_FOLDS):
            unseen = folds == fold
            try:
                fit = self._fit(np.flatnonzero(~unseen))
            except CsdslError:
                return None
            means, variances = fit.kriging.moments(self._samples[unseen])
            means += fit.known_means[self._samples[unseen]]
            variances += fit.nugget
            estimates[unseen] = fit.transform.mean(means, variances)
            medians[unseen] = fit.transform.inverse(means)
            by_mean[unseen] = values[~unseen].mean()
            margins = NORMAL_95 * np.sqrt(variances + self._survey.noise * fit.transform.noise_factor)
            low, high = fit.transform.inverse(means - margins), fit.transform.inverse(means + margins)
            is_held[unseen] = (low <= values[unseen]) & (values[unseen] <= high)
        return CrossValidation(
            samples=len(values),
            folds=_FOLDS,
            rmse=float(np.sqrt(np.mean(np.square(estimates - values)))),
            mae=float(np.mean(np.abs(medians - values))),
            coverage=float(is_held.mean()),
            rmse_of_mean=float(np.sqrt(np.mean(np.square(by_mean - values)))),
        )

    def _fit(self, rows: Ints) -> _Fit:
        survey = self._survey.take(rows)
        kernel, transform = self._kernel, self._transforms[0]
        if self._form:
            self._require_enough(survey)
            variogram = fit_variogram(self._form, survey, self._transforms)
            kernel, transform = fitted_kernel(kernel, variogram), variogram.transform
        known_means: Floats = np.zeros(len(self._positions))
        if self._means is not None:
            known_means = transformed_means(transform, self._phenomenon, self._means)
        between_sites, nugget = without_white(kernel) if self._is_within_square else (kernel, 0.0)
        points = self._samples[rows] if nugget else self._points_or_sites(rows)
        noise = np.full(len(rows), nugget + survey.noise * transform.noise_factor)
        samples = SampleReadings(points, survey.departures(transform), noise, survey.trend)
        joint = PlacesDomain(self._positions).build(between_sites)
        kriging = Kriging(joint, self._covariates, samples, self._kernel.span)
        return _Fit(kernel, transform, between_sites, nugget, kriging, known_means)

    def _points_or_sites(self, rows: Ints) -> Ints:
        """Return the samples' points. One that lies at a site reads that site, with its nugget."""
        places = pd.DataFrame(self._positions.round(_SAME_PLACE_DECIMALS))
        groups = places.groupby(list(places)).ngroup().to_numpy()
        _, first_points = np.unique(groups, return_index=True)
        points = self._samples[rows]
        firsts = first_points[groups[points]]
        return np.where(firsts < self._n_sites, firsts, points)

    def _require_enough(self, survey: Survey) -> None:
        basis = survey.trend @ estimable_basis(survey.trend)
        departures = survey.values - (0 if survey.means is None else survey.means)
        residuals = departures - basis @ (basis.T @ departures)
        needed = _FEWEST_SAMPLES + basis.shape[1]
        if len(survey.values) < needed:
            fault = f"has {len(survey.values)} samples, and a fit needs {needed}"
        elif not np.ptp(survey.positions, axis=0).any():
            fault = "has all its samples at one place"
        elif np.abs(residuals).max() <= _EXPLAINED * np.abs(survey.values).max():
            fault = "has values that do not vary about their mean or trend"
        else:
            return
        hint = "Give the kernel its numbers, as in `exponential(length: 400 m, sd: 0.8) + white(sd: 0.2)`."
        raise error("too-little-data", f"{self._name} {fault}", hint, self._span)

    def _text(self, fit: _Fit) -> str:
        """Write the keys that give this very fit, and the trend's coefficients in a comment."""
        text = kernel_text(fit.kernel)
        if not fit.transform.is_linear:
            text += f"; transform = {fit.transform.name}"
        if fit.nugget:
            text += "; nugget = square"
        if len(fit.kriging.coefficients) < 2:
            return text
        constant, *slopes = coefficients = fit.kriging.coefficients
        terms = [
            f" {'-' if slope < 0 else '+'} {abs(slope):.5g} * {term}"
            for slope, term in zip(slopes, self._trend.terms[1:], strict=True)
        ]
        return f"{text}  # the trend is {constant - coefficients @ self._trend.centres:.5g}{''.join(terms)}"
