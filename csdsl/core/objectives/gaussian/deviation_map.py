"""The map of the posterior standard deviation that a plan leaves at each site."""

from collections.abc import Sequence

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import MIN_SCENARIOS, Layer, LayerRequest

_MAX_SLOTS = 8  # the map is a mean over at most this many slots, evenly spaced
_MAX_OVERRUN = 4  # no map is made that takes more than this many times the work that was asked for
_OPERATIONS_PER_KERNEL_ENTRY = 1_000  # multiplications of a factorization in the time of one kernel entry


def conditioning_work(n_readings: int, n_targets: int) -> float:
    """Return the work of conditioning so many targets on so many readings, in kernel entries."""
    return n_readings * (n_readings + n_targets) * (1 + n_readings / _OPERATIONS_PER_KERNEL_ENTRY)


def deviation_layer(
    views: Sequence[View], outcomes: Outcomes, nugget: float, request: LayerRequest
) -> Layer | None:
    """Return the posterior standard deviation, averaged over scenarios and slots, or None if that is too slow.

    Each slot is conditioned on the readings that its view may use. No reading removes the variance `nugget`.
    """
    index = PointIndex(request.n_sites)
    mapped = _mapped_slots(views, request.n_sites)
    n_readings = len(request.rows) * outcomes.readings.shape[1]
    work = 1 + len(mapped) * conditioning_work(n_readings, len(request.shown))
    fewest_scenarios = 1 if outcomes.certain[request.rows].all() else MIN_SCENARIOS
    if work * fewest_scenarios > _MAX_OVERRUN * request.max_work:
        return None

    scenarios = request.scenarios(outcomes, work)
    total = np.zeros(len(request.shown))
    for points, noise in zip(*outcomes.unpack(scenarios.landed), strict=True):
        for view, slot in mapped:
            stop = view.covariance.size if view.slot is None else index.stop(slot)
            is_used = (points >= 0) & (points < stop)
            conditioning = Conditioning(view.covariance, points[is_used], noise[is_used])
            total += np.sqrt(conditioning.moments(index.point(slot, request.shown)).variance + nugget)
    values = np.full(request.n_sites, np.nan)
    values[request.shown] = total / (len(scenarios.landed) * len(mapped))
    return Layer("deviation", values, scenarios.n_sampled, len(mapped))


def _mapped_slots(views: Sequence[View], n_sites: int) -> list[tuple[View, int]]:
    """Return the slots that the map is a mean over, each with its view."""
    pairs: list[tuple[View, int]] = []
    for view in views:
        slots = range(view.covariance.size // n_sites) if view.slot is None else [view.slot]
        pairs += [(view, slot) for slot in slots]
    picked = np.unique(np.linspace(0, len(pairs) - 1, _MAX_SLOTS).round().astype(int))
    return [pairs[position] for position in picked]
