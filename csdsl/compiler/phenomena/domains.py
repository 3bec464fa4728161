"""Building a kernel expression over a domain: the sites, a sample of them, or some times."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy

import numpy as np

from csdsl.core.gp.anisotropy import in_local_axes
from csdsl.core.gp.graphs import Graph
from csdsl.core.gp.training import EmpiricalFit, TrainingSet
from csdsl.core.linalg import algebra
from csdsl.core.linalg.covariance import Covariance, Dense
from csdsl.data.geo.network import Network, check_lengths
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, error
from csdsl.language.ir import Binary, Call, Constant, Expr
from csdsl.runtime.arrays import Floats, Ints


class Domain(ABC):
    """What a kernel is a covariance over. `indices` numbers its members."""

    indices: Ints

    @abstractmethod
    def positions(self, call: Call) -> Floats:
        """Return the positions (members, dimensions) between which this kernel measures distance."""

    def oriented_positions(self, call: Call) -> Floats:
        """Return the same, with east and north as the first two dimensions."""
        return self.positions(call)

    def graph(self, call: Call) -> Graph | None:
        """Return the network that this kernel names, if it names one."""
        return None

    def build(self, kernel: Expr) -> Covariance:
        """Return the covariance of a kernel expression that has all its lengths."""
        if isinstance(kernel, Call):
            return kernel.entry.load(kernel.entry.builder, kernel.span)(kernel, self)
        assert isinstance(kernel, Binary)
        if isinstance(kernel.left, Constant):
            return algebra.scale(float(kernel.left.value), self.build(kernel.right))
        combine = algebra.add if kernel.operator == "+" else algebra.multiply
        return combine(self.build(kernel.left), self.build(kernel.right))


class TimeDomain(Domain):
    """Some times, in seconds, for a `temporal` kernel."""

    def __init__(self, times: Floats) -> None:
        self.times = times
        self.indices = np.arange(len(times))

    def positions(self, call: Call) -> Floats:
        return self.times[:, None]


class PlacesDomain(Domain):
    """Any places, whose positions are in metres and oriented."""

    def __init__(self, positions: Floats) -> None:
        self._positions = positions
        self.indices = np.arange(len(positions))

    def positions(self, call: Call) -> Floats:
        return self._positions


class SiteDomain(Domain):
    """The sites of a model, with the history that a kernel may learn from.

    The builders add each empirical fit that they make to `fits`, since the mean must agree with them.
    """

    def __init__(self, workspace: Workspace, training: TrainingSet | None = None) -> None:
        self.workspace = workspace
        self.training = training
        self.indices = np.arange(len(workspace.sites))
        self.is_sample = False
        self.fits: list[EmpiricalFit] = []
        self._graphs: dict[Network, Graph] = {}
        self._positions: dict[Graph | None, Floats] = {}
        self._whole: dict[Span, Covariance] = {}

    def sample(self, sites: Ints) -> "SiteDomain":
        """Return the domain of the few sites on which numbers are fitted. It shares all that has been built."""
        sample = copy(self)
        sample.indices = sites
        sample.is_sample = True
        return sample

    def positions(self, call: Call) -> Floats:
        graph = self.graph(call)
        if graph not in self._positions:
            self._positions[graph] = graph.positions if graph else self.workspace.sites.positions(call.span)
        return self._positions[graph][self.indices]

    def oriented_positions(self, call: Call) -> Floats:
        return in_local_axes(self.workspace.sites.positions(call.span))[self.indices]

    def graph(self, call: Call) -> Graph | None:
        named = call.get("along") or call.get("network")
        if named is None:
            return None
        network = self.workspace.network(named)
        if network not in self._graphs:
            check_lengths(network, self.workspace.sites)
            self._graphs[network] = Graph(network.graph, network.site_count)
        return self._graphs[network]

    def training_for(self, call: Call) -> TrainingSet:
        """Return the history that this kernel is learned from, which it cannot do without."""
        if self.training is None:
            hint = 'Give the phenomenon past snapshots, as in history = "history.csv".'
            message = f"`{call.name}` is learned from `history`, and there is none"
            raise error("missing", message, hint, call.span)
        return self.training

    def part_of_whole(self, call: Call, build_whole: Callable[[], Covariance]) -> Covariance:
        """Return this domain's part of a covariance that can only be built over all sites, which is done once."""
        if call.span not in self._whole:
            self._whole[call.span] = build_whole()
        whole = self._whole[call.span]
        return Dense(whole.block(self.indices, self.indices)) if self.is_sample else whole


def correlation_between(temporal: Expr | None, times: Floats) -> Floats:
    """Return the correlation matrix of some times. Without a `temporal` kernel they are independent."""
    if temporal is None:
        return np.eye(len(times))
    matrix = TimeDomain(times).build(temporal).dense()
    return matrix / matrix[0, 0]


def correlation_at_lags(temporal: Expr | None, lags: Floats) -> Floats:
    """Return the correlation of one time with others that lie `lags` seconds from it."""
    if temporal is None:
        return np.zeros(len(lags))
    (row,) = TimeDomain(np.append(0, lags)).build(temporal).rows(np.zeros(1, int))
    return row[1:] / row[0]
