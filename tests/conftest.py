import os

import pytest

from examples.benchmarks.real_data import MissingDataError, find

# Tests run side by side, and small products are slower on several threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def real_data():
    """`real_data("data/meuse")` gives that path under CSDSL_DATA, or skips the test if it is absent."""

    def find_or_skip(name):
        __tracebackhide__ = True  # The skip is reported at the test's own line.
        try:
            return find(name)
        except MissingDataError as missing:
            pytest.skip(str(missing))

    return find_or_skip
