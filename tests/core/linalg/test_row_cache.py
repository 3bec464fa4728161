"""Every row operator against its whole matrix."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from csdsl.core.linalg.row_cache import DenseRows, SparseRows
from csdsl.runtime import thresholds
from tests.support.covariances import assert_rows_match
from tests.support.gaussian import kernel

MATRIX = kernel(40).dense()


@pytest.mark.parametrize(
    "switches",
    [
        {"SPARSE_SELECTOR_RATIO": 0},
        {"SPARSE_SELECTOR_RATIO": 1e9, "SEPARATE_ROW_SUMS": 0},
        {"SPARSE_SELECTOR_RATIO": 1e9, "SEPARATE_ROW_SUMS": 100},
        {"FETCH_ALL_ROWS": 0},
        {"FETCH_ALL_POINTS": 0},
    ],
)
def test_dense_rows_are_the_same_on_every_path(monkeypatch, switches):
    for name, value in switches.items():
        monkeypatch.setattr(thresholds, name, value)
    assert_rows_match(DenseRows(lambda points: MATRIX[points], MATRIX.diagonal()), MATRIX)


def test_sparse_rows_match_the_matrix():
    matrix = np.where(MATRIX > 0.3, MATRIX, 0)
    rows = SparseRows(lambda points: csr_array(matrix[points]), matrix.diagonal())
    np.testing.assert_allclose(rows.matmul(csr_array(matrix[:3])).toarray(), matrix[:3] @ matrix)
    assert_rows_match(rows, matrix)


def test_a_row_is_computed_once_and_only_if_it_is_needed():
    computed = []

    def compute(points):
        computed.extend(points.tolist())
        return MATRIX[points]

    rows = DenseRows(compute, MATRIX.diagonal())
    rows.entries(np.array([5]), np.array([5]))
    for _ in range(2):
        rows.combine_rows(np.array([[3, 8, 3, 20]]), np.array([[1.0, 2, 3, 0]]))
    assert computed == [3, 8]
