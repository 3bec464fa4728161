"""Seeded small models, each with a plain reading of what it means that shares no code with csdsl."""

import math
from collections import Counter, namedtuple
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd

import csdsl

Probe = namedtuple("Probe", "pool sensor owner slot copy cost noise landings site kind mounted")
START = pd.Timestamp("2026-03-02 23:45", tz="UTC")  # The second slot begins a new day.
PROFILES = {
    "rbf(": lambda r: np.exp(-(r**2) / 2),
    "exponential(": lambda r: np.exp(-r),
    "matern(nu: 1.5, ": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "wendland(": lambda r: np.maximum(1 - r, 0) ** 4 * (1 + 4 * r),
}
PAYS = {
    "0.5 * n + 0.25 * n^2": lambda n: 0.5 * n + 0.25 * n**2,
    "[1, 3]": lambda n: [0, 1, 3, math.inf][min(n, 3)],
    "2 * sqrt(n)": lambda n: 2 * n**0.5,
    "1.5": lambda n: 1.5,
    "1 + 0.25 * n": lambda n: 1 + 0.25 * n,
    "[2, 2.5, 2.5, 4]": lambda n: [0, 2, 2.5, 2.5, 4, math.inf][min(n, 5)],
}
LEAVES = ("variance", "information", "mutual", "coverage", "facility")


def key_of(name):
    """The pool, the sensor and the slot of one of csdsl's probes."""
    return (
        name.pool,
        name.sensor,
        (pd.Timestamp(name.time) - START) // pd.Timedelta("15min") if name.time else 0,
    )


class Instance:
    def __init__(self, seed, objective=None, fixed=False, goals=True):
        self.random = random = np.random.default_rng(seed)
        self.lines, self.params, self.rules, self.constraints = [], {}, [], []
        self.slots = int(random.choice([1, 1, 1, 2, 3]))
        self.scenario = cache(self._scenario)
        self.value = cache(self._value)
        self._field()
        self._pools(fixed)
        self._limits()
        self._goal(objective, goals)
        self.lines.append("subject to {\n" + "\n".join(self.constraints) + "\n}")
        self.text = "\n".join([*(f'param {name} = "{name}.csv"' for name in self.params), *self.lines])

    def model(self):
        return csdsl.loads(self.text, self.params)

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def _field(self):
        random, count = self.random, int(self.random.integers(3, 8))
        self.places = random.choice(3000, (count, 2), replace=False) * [1, self.pick(0, 1, 1)]
        self.apart = np.linalg.norm(self.places[:, None] - self.places, axis=2)
        self.demand = random.integers(0, 5, count) + np.eye(count, dtype=int)[0]
        self.sites = pd.DataFrame({"id": [f"s{i}" for i in range(count)], "users": self.demand})
        self.sites[["x", "y"]] = self.places
        self.sites["price"] = random.choice([0, 0.5, 1, 1, 2, 3.5], count)
        self.sites["blur"] = random.choice([0.1, 0.5, 1.5], count)
        self.sites["kind"] = random.choice(["a", "b"], count)
        self.sites["owner"] = random.choice(["ann", "bob", "cyd"], count)
        self.params["spots"] = self.sites
        if self.chance(0.25):
            factor = random.normal(size=(count, self.pick(2, count, count + 2)))
            self.params["given"] = spatial = factor @ factor.T
            kernel, self.singular = "matrix(given)", factor.shape[1] < count
        else:
            name, length, white = self.pick(*PROFILES), self.pick(500, 1500, 4000), self.pick(0, 0, 0.5)
            spatial = 4 * PROFILES[name](self.apart / length) + white**2 * np.eye(count)
            kernel = f"{name}length: {length} m, sd: 2)" + f" + white(sd: {white})" * bool(white)
            self.singular = np.linalg.cond(spatial) > 1e4
        temporal, lags = "", np.abs(np.subtract.outer(*[np.arange(self.slots)] * 2))
        correlation = np.eye(self.slots)
        if self.slots > 1:
            self.lines.append(
                f'time {{ start = "2026-03-02 23:45"; slots = {self.slots}; step = 15 min; zone = "UTC" }}'
            )
            if name := self.pick("exponential(", "exponential(", "rbf(", None):
                temporal, correlation = f"; temporal = {name}length: 20 min)", PROFILES[name](lags * 0.75)
        self.covariance, self.noise = np.kron(correlation, spatial), self.pick(0.2, 1, 2)
        self.lines += [
            "sites area = table(spots)",
            f"phenomenon f {{ kernel = {kernel}; noise = {self.noise}{temporal} }}",
        ]

    def _pools(self, fixed):
        self.probes, self.installed = [], []
        room = 8
        if not fixed and self.chance(0.5):
            room -= self._pool("cars", True, self.pick(3, 4), installed=False)
        if room == 8 or self.chance(0.7):
            self._pool("poles", False, room, installed=False, certain=fixed)
        if self.chance(0.25):
            self._pool("old", not fixed and self.chance(0.3), 1, installed=True, certain=True)

    def _pool(self, name, moving, room, installed, certain=False):
        random, count = self.random, len(self.sites)
        mounted = installed or (self.slots > 1 and self.chance(0.25))
        repeat = 2 if not mounted and room >= 2 * self.slots and self.chance(0.2) else 1
        times = 1 if mounted else self.slots
        rows = self.sites.iloc[np.sort(random.permutation(count)[: max(1, room // times // repeat)])].copy()
        response = 1 if certain or room > 4 else self.pick(1, 1, 0.7)
        own_noise, landings = self.chance(0.4), {row.id: [(row.Index, 1.0)] for row in rows.itertuples()}
        if moving:
            rows["id"] = name + rows["id"]
            landings = {
                sensor: list(zip(random.permutation(count)[:2], random.dirichlet([2, 2, 1])[:2], strict=True))
                for sensor in rows["id"]
            }
            chances = [(sensor, f"s{site}", p) for sensor, pairs in landings.items() for site, p in pairs]
            described = rows.drop(columns=["x", "y"]).rename(columns={"id": "sensor"})
            self.params[f"{name}_rows"] = pd.DataFrame(chances, columns=["sensor", "site", "p"]).merge(
                described
            )
        else:
            self.params[f"{name}_rows"] = rows
        keys = [
            f"availability = {'probabilities' if moving else 'fixed'}({name}_rows)",
            f"response = {response}",
        ]
        priced = self.pick("price", "price", "1")
        keys += ["installed = true"] if installed else [f"cost = {priced}", f"repeat = {repeat}"]
        keys += ["noise = blur"] * own_noise + ["reads = always"] * (mounted and not installed)
        self.lines.append(f"sensors {name} {{ {'; '.join(keys)} }}")
        for row, slot, copy in product(rows.itertuples(), range(times), range(repeat)):
            ways = tuple((int(site), p * response) for site, p in landings[row.id])
            cost, noise = row.price if priced == "price" else 1, row.blur if own_noise else self.noise
            probe = Probe(
                name, row.id, row.owner, slot, copy, cost, noise, ways, row.Index, row.kind, mounted
            )
            (self.installed if installed else self.probes).append(probe)
        return len(rows) * times * repeat

    def _limit(self, text, holds):
        self.constraints.append(text)
        self.rules.append(holds)

    def _limits(self):
        def most(plan, key):
            return max(Counter(map(key, plan)).values(), default=0)

        pool, k, budget = self.probes[-1].pool, self.pick(1, 2, 3, 4), self.pick(1, 2.5, 4, 6)
        kind, self.pay, self.paid = self.probes[-1].kind, None, pool

        def ours(plan):
            return [probe for probe in plan if probe.pool == pool]

        def alike(plan):
            return [probe for probe in ours(plan) if probe.kind == kind]

        mode = self.pick("count", "budget", "budget", "both", "neither")
        if mode in ("count", "both"):
            self._limit(f"count <= {k}", lambda plan: len(plan) <= k)
        if mode in ("budget", "both"):
            self._limit(f"cost <= {budget}", lambda plan: self.cost(plan) <= budget + 1e-9)
        sensor = self.probes[-1].sensor
        extras = {
            "count per owner <= 1": lambda plan: most(plan, lambda probe: probe.owner) <= 1,
            "count per kind <= 2": lambda plan: most(plan, lambda probe: probe.kind) <= 2,
            "count per slot <= 2": lambda plan: all(
                sum(probe.mounted or probe.slot == slot for probe in plan) <= 2 for slot in range(self.slots)
            ),
            "cost per owner <= 3": lambda plan: all(
                self.cost([p for p in plan if p.owner == probe.owner]) <= 3 + 1e-9 for probe in plan
            ),
            f'count({pool} where kind == "{kind}") >= 1': lambda plan: len(alike(plan)) >= 1,
            f"count({pool}) == 2": lambda plan: len(ours(plan)) == 2,
            f'forbid {pool} where kind == "{kind}"': lambda plan: not alike(plan),
            f'require {pool} where id == "{sensor}"': lambda plan: any(p.sensor == sensor for p in plan),
        }
        if pool == "poles":
            extras["spacing(poles) >= 900 m"] = lambda plan: all(
                a.site == b.site or self.apart[a.site, b.site] >= 900 for a, b in combinations(ours(plan), 2)
            )
        for text in self.random.permutation(list(extras))[: self.pick(0, 0, 1, 1, 2)]:
            self._limit(text, extras[text])

        def asked(plan):
            return self.requests(ours(plan))

        def pairs(plan):
            return [(a, b) for a, b in combinations(asked(plan), 2) if a.owner == b.owner]

        clauses = {"at most 2 probes": lambda plan: most(asked(plan), lambda probe: probe.owner) <= 2}
        if self.slots > 1:
            clauses["at least 30 min between probes"] = lambda plan: all(
                abs(a.slot - b.slot) >= 2 for a, b in pairs(plan)
            )
            clauses["at most 2 probes per 30 min"] = lambda plan: all(
                most([p for p in asked(plan) if 0 <= p.slot - slot < 2], lambda p: p.owner) <= 2
                for slot in range(3)
            )
        is_polled = self.slots > 1 and not self.probes[-1].mounted
        if is_polled:
            clauses["only during 00:00 .. 06:00"] = lambda plan: all(probe.slot for probe in asked(plan))
            clauses["at most 1 probes per calendar day"] = lambda plan: (
                most(asked(plan), lambda probe: (probe.owner, probe.slot > 0)) <= 1
            )
        terms = [text for text in clauses if self.chance(0.15)]
        self.rules += [clauses[text] for text in terms]
        self.is_paid_daily = is_polled and self.chance(0.5)
        if self.chance(0.45):
            terms.append(f"pay {(curve := self.pick(*PAYS))}" + " per calendar day" * self.is_paid_daily)
            self.pay = PAYS[curve]
            self.rules.append(lambda plan: self.cost(plan) < math.inf)
        if terms:
            self.lines.append(f"contract terms for {pool} {{ {'; '.join(terms)} }}")

    def requests(self, plan):
        """A mounted device is asked in every slot."""
        return [
            probe._replace(slot=slot)
            for probe in plan
            for slot in (range(self.slots) if probe.mounted else [probe.slot])
        ]

    def _goal(self, objective, goals):
        objective = objective or self.pick(
            *["variance"] * 8,
            *LEAVES[1:],
            "impact",
            "sum",
            "min",
            "sqrt",
            "log1p",
            "worst",
            "districts",
            "worst_sd",
            "worst_sd",
        )
        is_certain = all(
            len(p.landings) == 1 and p.landings[0][1] == 1 for p in (*self.installed, *self.probes)
        )
        if objective == "worst_sd" and (self.slots > 1 or not is_certain):
            objective = "districts"
        self.minimized = objective in ("impact", "worst_sd")
        # What a minimized goal is with nothing known, from which gains count.
        self.untouched = 10 * self.minimized
        if objective == "worst_sd":
            self.untouched = self.covariance.diagonal()[self.demand > 0].max() ** 0.5
        if objective == "mutual" and self.singular:
            objective = "information"
        if objective == "districts":
            text = "worst(variance_reduction(f, demand: area.users) per kind)"
            kinds = set(self.sites["kind"][self.demand > 0])
            self.function = lambda plan: min(self.expectation(kind, plan) for kind in kinds)
        elif objective in (*LEAVES, "impact", "worst_sd"):
            text, self.function = self._leaf(objective)
        else:
            (one, f), (other, g) = (
                self._leaf(self.pick("variance", "information", "coverage", "facility")) for _ in "fg"
            )
            text, self.function = {
                "sum": (f"2 * {one} + 0.5 * {other}", lambda plan: 2 * f(plan) + 0.5 * g(plan)),
                "min": (f"min({one}, 0.4) + {other}", lambda plan: min(f(plan), 0.4) + g(plan)),
                "sqrt": (f"sqrt({one})", lambda plan: f(plan) ** 0.5),
                "log1p": (f"log1p({one} + {other})", lambda plan: math.log1p(f(plan) + g(plan))),
                "worst": (f"worst({one}, {other})", lambda plan: min(f(plan), g(plan))),
            }[objective]
        self.weight, self.target, self.sign = 0, None, -1 if self.minimized else 1
        aim, (verb, plus, relation) = (
            self.random.random(),
            ("minimize", "+", "<=") if self.minimized else ("maximize", "-", ">="),
        )
        if goals and aim < 0.1:
            values = [self.value(plan) for plan in self.feasible_plans()] or [0]
            ends = (max(values), min(values))[:: self.sign]
            self.target = round(0.6 * ends[0] + 0.4 * ends[1], 4)
            self.lines.append("minimize cost")
            self.constraints.append(f"{text} {relation} {self.target}")
        elif goals and aim < 0.22:
            self.weight = self.pick(0.02, 0.1)
            self.lines.append(f"{verb} {text} {plus} {self.weight} * cost")
        else:
            self.lines.append(f"{verb} {text}")

    def _leaf(self, name):
        if name == "impact":
            self.impacts = self.random.integers(0, 12, (5, len(self.sites))) * 1.0
            self.impacts[self.random.random(self.impacts.shape) < 0.5] = np.inf
            self.impacts[0, 0], self.odds = 1, self.random.dirichlet(np.ones(5))
            rows = [
                (f"e{e}", f"s{s}", harm) for (e, s), harm in np.ndenumerate(self.impacts) if harm < np.inf
            ]
            self.params["harms"] = pd.DataFrame(rows, columns=["scenario", "sensor", "impact"])
            self.params["spills"] = pd.DataFrame(
                {"scenario": [f"e{e}" for e in range(5)], "impact": 10, "probability": self.odds}
            )
        text = {
            "variance": "variance_reduction(f, demand: area.users)",
            "worst_sd": "worst_sd(f, demand: area.users)",
            "information": "information_gain(f)",
            "mutual": "mutual_information(f)",
            "coverage": "coverage(radius: 1 km, demand: area.users)",
            "facility": "facility_location(exponential(length: 1 km, sd: 1), demand: area.users)",
            "impact": "impact(harms, undetected: spills)",
        }[name]
        return text, lambda plan: self.expectation(name, plan)

    def _value(self, plan):
        return self.function(plan)

    def expectation(self, name, plan):
        probes, total = [*self.installed, *plan], 0.0
        ways = [[*p.landings, (None, 1 - sum(chance for _, chance in p.landings))] for p in probes]
        for landed in product(*([way for way in options if way[1] > 1e-12] for options in ways)):
            readings = [
                (slot * len(self.sites) + site, probe.noise**2)
                for probe, (site, _) in zip(probes, landed, strict=True)
                if site is not None
                for slot in (range(self.slots) if probe.mounted else [probe.slot])
            ]
            total += math.prod(chance for _, chance in landed) * self.scenario(name, tuple(sorted(readings)))
        return total

    def _scenario(self, name, readings):
        count, covariance = len(self.sites), self.covariance
        points, noise = np.array([r[0] for r in readings], int), np.array([r[1] for r in readings])
        seen = covariance[np.ix_(points, points)] + np.diag(noise)
        if name == "impact":
            return self.odds @ self.impacts[:, points % count].min(axis=1, initial=10)
        if name in ("information", "mutual"):
            unread, left = np.setdiff1d(np.arange(len(covariance)), points), np.diag(noise)
            if name == "mutual":
                links = covariance[np.ix_(points, unread)]
                left = seen - links @ np.linalg.solve(covariance[np.ix_(unread, unread)], links.T)
            return (np.linalg.slogdet(seen)[1] - np.linalg.slogdet(left)[1]) / math.log(4)
        if name == "worst_sd":
            removed = (covariance[points] * np.linalg.solve(seen, covariance[points])).sum(axis=0)
            return (covariance.diagonal() - removed)[self.demand > 0].max() ** 0.5
        # The name of a kind stands for variance reduction in that district.
        demand = self.demand * (self.sites["kind"].to_numpy() == name) if name in ("a", "b") else self.demand
        total = 0.0
        for slot in range(self.slots):
            if name in ("variance", "a", "b"):
                past = points < (slot + 1) * count
                links = covariance[points[past], slot * count : (slot + 1) * count]
                removed = (links * np.linalg.solve(seen[np.ix_(past, past)], links)).sum(axis=0)
                total += removed @ demand / (covariance.diagonal()[:count] @ demand)
            else:
                apart = self.apart[points[points // count == slot] % count]
                scores = apart <= 1000 if name == "coverage" else np.exp(-apart / 1000)
                total += (scores * 1.0).max(axis=0, initial=0) @ self.demand / self.demand.sum()
        return total / self.slots

    def cost(self, plan):
        paid = [probe for probe in self.requests(plan) if probe.pool == self.paid]
        counts = Counter((probe.owner, self.is_paid_daily and probe.slot > 0) for probe in paid)
        return sum(probe.cost for probe in plan) + (sum(map(self.pay, counts.values())) if self.pay else 0)

    def feasible(self, plan):
        return all(holds(plan) for holds in self.rules)

    def plans(self, probes=None):
        probes = self.probes if probes is None else probes
        return [plan for size in range(len(probes) + 1) for plan in combinations(probes, size)]

    def feasible_plans(self):
        return [plan for plan in self.plans() if self.feasible(plan)]

    def read(self, named):
        """The probes that csdsl's names stand for, in this instance's order."""
        wanted = Counter(map(key_of, named))
        plan = tuple(p for p in self.probes if p.copy < wanted[p.pool, p.sensor, p.slot])
        assert len(plan) == len(named)
        return plan
