"""Seeded, made-up problems that mix the language's objectives, goals, sensors and constraints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import csdsl

SITE_GAP = 300  # metres between neighbouring sites, about
OBJECTIVES = {
    "variance": 8,
    "information": 1,
    "mutual": 0.5,
    "coverage": 2,
    "facility": 2,
    "impact": 1,
    "worst": 2,
    "worst_sd": 1,
    "sum": 1,
}
GOALS = {"most": 6, "net": 2, "cheapest": 2}
LIMITS = {"count": 2, "budget": 2, "caps": 1.5, "minimums": 1.5, "spacing": 2, "pay": 4}
SENSORS = {"fixed": 7, "unreliable": 1, "moving": 1.5, "timed": 0.7}
KERNELS = ("exponential(", "matern(nu: 1.5, ", "matern(nu: 2.5, ", "rbf(")


@dataclass
class RandomProblem:
    seed: int
    label: str
    text: str
    tables: dict

    def model(self):
        return csdsl.loads(self.text, self.tables)


def draw(seed, sizes=(500, 5_000), is_wide=False):
    """Return the problem of this seed, with a number of sites between the `sizes`.

    A wide draw may also have many slots, installed stations and earlier readings.
    """
    return (_WideDraw if is_wide else _Draw)(seed, sizes).problem()


class _Draw:
    def __init__(self, seed, sizes):
        self.seed = seed
        self.random = np.random.default_rng(seed)
        self.objective = self.weighted(OBJECTIVES)
        self.goal = self.weighted(GOALS)
        self.limit = self.weighted(LIMITS)
        self.sensors = "fixed" if self.objective in ("worst_sd", "impact") else self.weighted(SENSORS)
        if self.limit == "spacing" and self.sensors == "moving":
            self.sensors = "fixed"
        self.n_sites = int(self.log_uniform(*sizes))
        if self.objective in ("mutual", "worst", "worst_sd") or self.sensors == "timed":
            self.n_sites = min(self.n_sites, int(self.log_uniform(sizes[0], 3 * sizes[0])))
        self.n_probes = int(self.log_uniform(6, 60))
        self.side = SITE_GAP * self.n_sites**0.5
        # A probe informs about its share of the map, or somewhat more or less.
        self.length = self.side / self.n_probes**0.5 * self.log_uniform(0.3, 1.2)
        self.tables = {}

    def weighted(self, odds):
        chances = np.array(list(odds.values())) / sum(odds.values())
        return str(self.random.choice(list(odds), p=chances))

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def log_uniform(self, low, high):
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def problem(self):
        self.tables["spots"] = self.sites()
        lines = ["sites area = table(spots)", *self.field(), self.pool()]
        objective = self.objective_text()
        contracts, limits = self.limits()
        lines += contracts
        verb, plus, relation = ("maximize", "-", ">=")
        if self.objective in ("impact", "worst_sd"):
            verb, plus, relation = ("minimize", "+", "<=")
        goal = f"{verb} {objective}"
        if self.goal != "most":
            start, value, cost = self.yardstick(lines, goal, limits)
            gain = abs(value - start)
            limits = [limit for limit in limits if not limit.startswith(("cost <=", "count <="))]
            if self.goal == "net":
                goal += f" {plus} {self.log_uniform(0.4, 0.9) * gain / cost:.8f} * cost"
            else:
                goal = "minimize cost"
                limits.append(f"{objective} {relation} {start + 0.9 * (value - start):.6f}")
            if self.objective in ("information", "mutual"):  # Bits would go on paying for hundreds of probes.
                limits.append(f"count <= {3 * self.n_probes}")
        label = f"{self.objective} {self.goal} {self.limit} {self.sensors} {self.n_sites}"
        return RandomProblem(self.seed, label, self.spec(lines, goal, limits), self.tables)

    def spec(self, lines, goal, limits):
        params = [f'param {name} = "{name}.csv"' for name in self.tables]
        return "\n".join([*params, *lines, goal, f"subject to {{ {'; '.join(limits)} }}" if limits else ""])

    def yardstick(self, lines, goal, limits):
        """Return the value of no plan, and the value and cost of greedy's, which set a goal's constants."""
        model = csdsl.loads(self.spec(lines, goal, limits), self.tables)
        plan = model.solve(polish=False, certify=False, epsilon=0.05)
        return plan.baseline, plan.value.estimate, max(plan.cost, 1)

    def sites(self):
        random, count = self.random, self.n_sites
        shape = self.pick([1, 1], [1, 1], [2.5, 0.4])
        positions = random.random((count, 2)) * self.side * shape
        if self.pick(True, False):
            centres = positions[: random.integers(5, 20)]
            positions = random.choice(centres, count) + random.normal(0, self.side / 12, (count, 2))
        self.positions = positions
        towns = KDTree(random.choice(positions, 6)).query(positions)[0] / self.side
        people = self.pick(np.ones(count), 0.05 + np.exp(-50 * towns**2), random.lognormal(0, 1.5, count))
        n_districts = int(np.clip(self.n_probes * self.log_uniform(0.2, 0.9), 2, 24))
        self.n_districts = n_districts
        self.n_owners = int(self.log_uniform(5, 200))
        regional = KDTree(random.choice(positions, self.n_owners, replace=False)).query(positions)[1]
        self.price = self.pick(1, 1, 0) if self.limit == "pay" else 1
        return pd.DataFrame(
            {
                "id": [f"s{number}" for number in range(count)],
                "x": positions[:, 0],
                "y": positions[:, 1],
                "people": people,
                "price": self.price * random.lognormal(0, self.pick(0.2, 0.6), count).round(2),
                "district": KDTree(random.choice(positions, n_districts, replace=False)).query(positions)[1],
                "owner": self.pick(regional, random.integers(self.n_owners, size=count)),
            }
        )

    def field(self):
        kernel = f"{self.pick(*KERNELS)}length: {self.length:.0f} m, sd: 1)"
        if self.objective == "mutual" or self.pick(True, False, False):
            kernel += f" + white(sd: {self.pick(0.2, 0.5)})"
        keys = f"kernel = {kernel}; noise = {self.pick(0.1, 0.3, 0.7)}{self.readings()}"
        if self.sensors != "timed":
            return [f"phenomenon f {{ {keys} }}"]
        return [
            f'time {{ start = "2026-05-04 08:00"; slots = {self.slots()}; step = 1 h; zone = "UTC" }}',
            f"phenomenon f {{ {keys}; temporal = exponential(length: {self.pick(1, 3)} h) }}",
        ]

    def slots(self):
        return self.pick(2, 3, 4)

    def readings(self):
        return ""

    def pool(self):
        if self.sensors != "moving":
            response = self.pick(0.6, 0.9) if self.sensors == "unreliable" else 1
            return f"sensors s {{ availability = fixed(area); cost = price; response = {response} }}"
        homes = self.tables["spots"].sample(min(self.n_sites, 400), random_state=self.seed)
        n_places = self.pick(4, 12, 40)
        near = KDTree(self.positions).query(homes[["x", "y"]], n_places)[1]
        rows = homes.loc[homes.index.repeat(n_places), ["id", "price", "district", "owner"]]
        self.tables["chances"] = rows.rename(columns={"id": "sensor"}).assign(
            site=[f"s{number}" for number in near.ravel()],
            p=0.95 * self.random.dirichlet(np.ones(n_places), len(homes)).ravel(),
        )
        return "sensors s { availability = probabilities(chances); cost = price }"

    def objective_text(self):
        variance = "variance_reduction(f, demand: area.people)"
        coverage = f"coverage(radius: {self.length:.0f} m, demand: area.people)"
        if self.objective == "impact":
            self.add_impacts()
        return {
            "variance": variance,
            "information": "information_gain(f)",
            "mutual": "mutual_information(f)",
            "coverage": coverage,
            "facility": f"facility_location(exponential(length: {self.length:.0f} m), demand: area.people)",
            "impact": "impact(harms, undetected: spills)",
            "worst": f"worst({variance} per district)",
            "worst_sd": "worst_sd(f)",
            "sum": f"{variance} + 0.5 * {coverage}",
        }[self.objective]

    def add_impacts(self):
        """Add spills at some sites, each of which the nearer sites detect sooner."""
        sources = self.random.choice(self.positions, 300)
        distances, near = KDTree(self.positions).query(sources, max(5, self.n_sites // self.n_probes))
        self.tables["harms"] = pd.DataFrame(
            {
                "scenario": np.repeat(np.arange(len(sources)), near.shape[1]),
                "sensor": [f"s{number}" for number in near.ravel()],
                "impact": (distances / distances.max() * self.random.uniform(40, 100, near.shape)).ravel(),
            }
        )
        self.tables["spills"] = pd.DataFrame({"scenario": range(len(sources)), "impact": 100.0})

    def limits(self):
        """Return the contracts and the constraints."""
        k = self.n_probes
        share = k / self.n_districts
        count_or_budget = self.pick(f"count <= {k}", f"cost <= {k}")
        if self.limit == "pay":
            return [f"contract terms for s {{ pay {self.pay()} }}"], [f"cost <= {2 * k}", f"count <= {4 * k}"]
        # About this far apart, probes that are placed at random fill the map.
        n_cells = len(np.unique(self.positions // (self.side / k**0.5), axis=0))
        jammed = 0.7 * self.side * n_cells**0.5 / k
        return [], {
            "count": [f"count <= {k}"],
            "budget": [f"cost <= {k}"],
            "caps": [count_or_budget, f"count per district <= {int(share) + 1}", "count per owner <= 3"],
            "minimums": [count_or_budget, "count per district >= 1"],
            "spacing": [count_or_budget, f"spacing(s) >= {jammed * self.log_uniform(0.9, 1.5):.0f} m"],
        }[self.limit]

    def pay(self):
        fee = self.n_probes * self.log_uniform(0.05, 0.8)
        curves = {
            "convex pay": "0.3 * n + 0.1 * n^2",
            "flat fee": f"{fee:.2f}",
            "sign-up fee": f"{fee:.2f} + 0.3 * n",
            "bulk price": f"{fee / 2 + 0.5:.2f} * sqrt(n)",
        }
        self.limit = self.pick(*curves)
        return curves[self.limit]


class _WideDraw(_Draw):
    def __init__(self, seed, sizes):
        super().__init__(seed, sizes)
        if self.objective in ("variance", "information", "worst") and self.sensors == "fixed":
            self.sensors = self.pick("fixed", "fixed", "timed")
            self.n_sites = min(self.n_sites, 3 * sizes[0]) if self.sensors == "timed" else self.n_sites

    def slots(self):
        return self.pick(2, 3, 4) if self.objective == "mutual" else self.pick(3, 12, 48)

    def readings(self):
        if self.pick(True, True, False):
            return ""
        sites = self.tables["spots"]["id"].sample(self.pick(5, 50), random_state=self.seed)
        self.tables["earlier"] = pd.DataFrame({"site": sites, "time": "2026-05-04 07:30", "value": 0.5})
        return "; mean = 0; readings = earlier"

    def pool(self):
        if self.objective == "impact" or self.pick(True, True, False):
            return super().pool()
        stations = self.tables["spots"]["id"].sample(self.pick(2, 10), random_state=self.seed + 1)
        listed = ", ".join(f'"{station}"' for station in stations)
        installed = f"sensors old {{ availability = fixed(area where id in [{listed}]); installed = true }}"
        return f"{super().pool()}\n{installed}"
