"""A symmetric matrix as strips of its upper triangle. Products are bound by memory, and this reads half."""

from collections.abc import Iterator

import numpy as np

from csdsl.arrays import Floats
from csdsl.parallel import on_cores
from csdsl.phenomena.covariance import Covariance

# A strip stays in the cache between its two uses.
_STRIP_ENTRIES = 200_000
_THREADED_SITES = 2_500
# Partial sums are rounded, so their number must not depend on the machine.
_SHARES = 2


class Triangle:
    def __init__(self, covariance: Covariance, demand: Floats, keep: bool = True) -> None:
        """Strips take the demand's precision. `energy` is the diagonal of K D K."""
        self.size = size = covariance.size
        runs, self.shares = list(_runs(size)), _SHARES if size > _THREADED_SITES else 1

        def build(share: int) -> tuple[list[tuple[slice, Floats]], Floats]:
            strips, energy = [], np.zeros((1, size))
            for run in runs[share :: self.shares]:
                strip = covariance.strip(run).astype(demand.dtype)
                squares = np.square(strip)
                for entries in (strip, squares):
                    entries[:, : len(strip)] /= 2
                _accumulate(energy, demand[None], run, squares)
                strips += [(run, strip)] * keep
            return strips, energy[0]

        self.strips, energies = zip(*on_cores(build, range(self.shares)), strict=True)
        self.energy: Floats = np.sum(energies, axis=0)

    def times(self, vectors: Floats) -> Floats:
        def product(strips: list[tuple[slice, Floats]]) -> Floats:
            total = np.zeros_like(vectors)
            for run, strip in strips:
                _accumulate(total, vectors, run, strip)
            return total

        return np.sum(on_cores(product, self.strips), axis=0)


def _runs(size: int) -> Iterator[slice]:
    start = 0
    while start < size:
        yield (run := slice(start, min(size, start + max(16, _STRIP_ENTRIES // (size - start) // 8 * 8))))
        start = run.stop


def _accumulate(total: Floats, vectors: Floats, run: slice, strip: Floats) -> None:
    """The strip's square on the diagonal is halved, since it is used both ways."""
    # Packing a strip for a matrix product costs more than reading it from the cache a few times.
    if len(vectors) <= 4:
        total, vectors = total[:, None], vectors[:, None]
    total[..., run.start :] += vectors[..., run] @ strip
    total[..., run] += vectors[..., run.start :] @ strip.T
