import numpy as np
import pytest
from scipy.stats import multivariate_normal

from csdsl.core.gp.learning import imputation
from csdsl.core.gp.learning.empirical import Regularization, SampleMoments
from csdsl.core.gp.learning.imputation import deviance, impute

TRUTH = 4 * 0.8 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))


def learned(values):
    return SampleMoments(impute(values), None, None, False).covariance(Regularization(0)).dense()


@pytest.mark.parametrize("share", [0, 0.2, 0.7])
def test_deviance_is_the_sum_of_each_rows_density(share):
    random = np.random.default_rng(0)
    rows = random.normal(size=(30, 8))
    rows[random.random(rows.shape) < share] = np.nan
    expected = sum(
        -2 * multivariate_normal(cov=TRUTH[np.ix_(seen, seen)]).logpdf(row[seen])
        - seen.sum() * np.log(2 * np.pi)
        for row, seen in zip(rows, np.isfinite(rows), strict=True)
        if seen.any()
    )
    assert deviance(TRUTH, rows) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_em_recovers_a_covariance_when_hardly_a_row_is_whole(share):
    random = np.random.default_rng(1)
    rows = random.multivariate_normal(np.full(8, 50), TRUTH, 4000)
    whole = np.cov(rows.T)
    rows[random.random(rows.shape) < share] = np.nan
    np.testing.assert_allclose(learned(rows), whole, atol=0.35)


def test_a_station_that_is_down_on_high_days_is_not_biased():
    rows = np.random.default_rng(2).multivariate_normal(np.zeros(8), TRUTH, 4000)
    rows[rows[:, 2] > 1, 3] = np.nan
    assert np.nanmean(rows[:, 3]) < -0.7
    assert abs(impute(rows).values[:, 3].mean()) < 0.1


def test_stations_that_never_overlap_are_linked_through_the_others():
    rows = np.random.default_rng(3).multivariate_normal(np.zeros(8), TRUTH, 3000)
    rows[:1500, 2] = rows[1500:, 4] = np.nan
    matrix = learned(rows)
    assert np.linalg.eigvalsh(matrix)[0] > 0
    assert matrix[2, 4] == pytest.approx(TRUTH[2, 4], abs=0.3)


def test_gaps_are_filled_with_fewer_snapshots_than_sites():
    random = np.random.default_rng(4)
    rows = random.normal(size=(40, 3)) @ random.normal(size=(3, 200)) + 0.1 * random.normal(size=(40, 200))
    gaps = random.random(rows.shape) < 0.15
    filled = impute(np.where(gaps, np.nan, rows)).values
    assert np.sqrt(np.mean((filled - rows)[gaps] ** 2)) < 0.2 * rows.std()


def test_a_site_that_never_changes_has_no_variance():
    rows = np.random.default_rng(5).normal(size=(20, 4))
    rows[:, 1], rows[3, 1], rows[5, 2] = 0.1, np.nan, np.nan
    assert learned(rows)[1] == pytest.approx(0)


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_single_precision_fills_the_gaps_of_many_sites_as_double_does(monkeypatch, share):
    random = np.random.default_rng(0)
    values = random.normal(size=(300, 5)) @ random.normal(size=(5, 200)) + 0.1 * random.normal(
        size=(300, 200)
    )
    values[random.random(values.shape) < share] = np.nan
    monkeypatch.setattr(imputation, "_MAX_ROUNDS", 4)
    single = impute(values)
    monkeypatch.setattr(imputation, "_SINGLE_COLUMNS", 201)
    double = impute(values)
    assert (single.values != double.values).any()
    assert single.values == pytest.approx(double.values, abs=2e-3)
    assert single.imputation_covariance == pytest.approx(double.imputation_covariance, abs=2e-3)
