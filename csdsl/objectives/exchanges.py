"""What every swap of one fixed sensor for another would change, from the inverse of the chosen block."""

import numpy as np

from csdsl.arrays import Ints
from csdsl.objectives.posterior import Sight
from csdsl.problem import Exchanges


def exchanges(sight: Sight, landed: Ints, start: float) -> Exchanges:
    """In single precision: it proposes swaps, and exact values judge the result."""
    steering, points, columns = sight.steering, sight.columns[landed, 0], sight.columns[:, 0]
    assert steering.echo is not None
    ones = np.ones((len(points), 1))
    prior, echo = (rows.mix(points[:, None], ones) for rows in (steering.prior, steering.echo))
    inverse = np.linalg.inv(prior[:, points] + np.diag(sight.noise[landed].astype(float)))
    explained = inverse @ echo[:, points]
    inner, precisions = explained @ inverse, inverse.diagonal()
    losses = inner.diagonal() / precisions
    picked = slice(None) if np.array_equal(columns, np.arange(prior.shape[1])) else columns
    prior, echo = prior[:, picked].astype(np.float32), echo[:, picked].astype(np.float32)
    kriging = inverse.astype(np.float32) @ prior
    crossed = inverse.astype(np.float32) @ echo
    crossed -= inner.astype(np.float32) @ prior
    spread = steering.prior.diagonal[picked] + sight.noise - np.einsum("ij,ij->j", prior, kriging)
    energy = (
        steering.echo.diagonal[picked]
        - np.einsum("ij,ij->j", kriging, echo)
        - np.einsum("ij,ij->j", prior, crossed)
    )
    # Taking out a reading adds u u' to the posterior, with u = kriging / sqrt(precision).
    column = losses.astype(np.float32)[:, None]
    scaled = kriging / precisions.astype(np.float32)[:, None]
    changes = kriging * (column / 2)
    changes += crossed
    changes *= scaled
    changes += (energy / 2).astype(np.float32)
    scaled *= kriging
    scaled += spread.astype(np.float32)
    changes /= scaled
    changes += changes
    changes -= column
    coupling = np.abs(inverse) / np.sqrt(np.outer(precisions, precisions))
    return Exchanges(start + float(np.trace(explained)), changes, losses, kriging, coupling)
