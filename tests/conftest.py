import os
from pathlib import Path

import pytest

# Tests run side by side, and small products are slower on several threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder
