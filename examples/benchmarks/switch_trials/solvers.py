"""Trials of the solvers' speed switches, on made-up towns: clusters of sites with heavy-tailed demand."""

from math import inf

import numpy as np
import pandas as pd

import csdsl

PLAIN = {"polish": False, "certify": False}
FIELD = "phenomenon f { kernel = matern(nu: 2.5, length: 700 m, sd: 1.5); noise = 0.4 }"
VARIANCE = f"{FIELD}; maximize variance_reduction(f, demand: town.people)"
FACILITIES = "maximize facility_location(exponential(length: 900 m), demand: town.people)"
COVERAGE = "maximize coverage(radius: {} m, demand: town.people)"


def town(size, seed):
    """Return sites in twelve districts, on a strip of 14 km by 5 km."""
    generator = np.random.default_rng(seed)
    centres = generator.random((12, 2)) * [14_000, 5_000]
    district = generator.integers(12, size=size)
    positions = centres[district] + generator.normal(0, 900, (size, 2))
    return pd.DataFrame(
        {
            "id": range(size),
            "x": positions[:, 0],
            "y": positions[:, 1],
            "district": district,
            "people": generator.lognormal(0, 0.7, size),
            "owner": generator.integers(40, size=size),
            "price": generator.lognormal(0.5, 0.5, size),
        }
    )


def solving(size, goal, limits, pool="", seed=0, report="value", **options):
    """Compile a model, and return a function that solves it and gives the plan's value or its bound."""
    spec = f"""param spots = "spots.csv"; sites town = table(spots)
        sensors s {{ availability = fixed(town); cost = price; {pool} }}
        {goal}
        subject to {{ {limits} }}"""
    model = csdsl.loads(spec, {"spots": town(size, seed)})
    model.check()

    def work():
        plan = model.solve(**options)
        return plan.certificate.bound if report == "bound" else plan.value.estimate

    return work


def trial(name, off, *arguments, towns=1, **keywords):
    """Return a trial whose value is the mean over some towns. It takes the arguments of `solving`."""

    def prepare():
        jobs = [solving(*arguments, seed=seed, **keywords) for seed in range(towns)]
        return lambda: float(np.mean([job() for job in jobs]))

    return name, off, prepare


CAPS = "count <= 30; count per district <= 3"
MINIMUMS = "cost <= 22; count per district >= 2"
UNRELIABLE = {"pool": "response = 0.8", "epsilon": 0.1, **PLAIN}
FEES = f"contract terms for s {{ pay 9 }}; {VARIANCE}"
DISTRICTS = f"{FIELD}; maximize worst(variance_reduction(f, demand: town.people) per district)"
FEES_BY_DISTRICT = f"contract terms for s {{ pay 2 }}; {DISTRICTS}"
TRIALS = [
    trial("enumeration", {"ENUMERATION_WORK": 0}, 34, VARIANCE, "count <= 5", towns=4, report="bound"),
    trial("bundle trials", {"BUNDLE_TRIAL_ENTRIES": 0}, 900, FEES, "cost <= 40", towns=4, **PLAIN),
    trial("long walk", {"LONG_WALK_ENTRIES": 0}, 700, VARIANCE, "spacing(s) >= 2 km", towns=2, certify=False),
    trial("sketch", {"SKETCH_ENTRIES": 0}, 1_800, VARIANCE, "spacing(s) >= 2 km", towns=4, certify=False),
    trial("short walk", {"SHORT_WALK_ENTRIES": 0}, 700, VARIANCE, MINIMUMS, towns=3, certify=False),
    trial("joint districts", {"JOINT_DISTRICT_ENTRIES": 0}, 800, DISTRICTS, "count <= 25", **PLAIN),
    trial("few targets", {"FEW_TARGETS_SHARE": 0}, 1_500, DISTRICTS, "count <= 12", **UNRELIABLE),
    trial(
        "saturation passes",
        {"SATURATION_PASS_ENTRIES": 0},
        250,
        FEES_BY_DISTRICT,
        "cost <= 60",
        **UNRELIABLE,
    ),
    trial("least bound work", {"LEAST_BOUND_WORK": 0}, 650, VARIANCE, "count <= 14", report="bound"),
    trial(
        "thorough bound work",
        {"THOROUGH_BOUND_WORK": 0},
        1_900,
        VARIANCE,
        "count <= 30",
        report="bound",
        certify=True,
    ),
    trial(
        "rounding with fees",
        {"ROUNDING_HARD_MAX_CANDIDATES": inf},
        500,
        f"contract terms for s {{ pay 4 }}; {COVERAGE.format(700)}",
        "cost <= 40",
    ),
    trial("presolve", {"HIGHS_PRESOLVE_MAX_VARIABLES": inf}, 9_000, COVERAGE.format(90), CAPS, polish=False),
    trial(
        "plain branching",
        {"BENDERS_PLAIN_BRANCHING": False},
        300,
        COVERAGE.format(800),
        "count <= 22",
        solver="exact",
    ),
    trial(
        "completion shortlist",
        {"COMPLETION_MAX_CANDIDATES": inf},
        1_300,
        COVERAGE.format(200),
        MINIMUMS,
        **PLAIN,
    ),
    trial(
        "lazy batches",
        {"LAZY_FIRST_BATCH": 1, "LAZY_SECOND_BATCH": 1},
        1_700,
        COVERAGE.format(300),
        "count <= 250",
        **PLAIN,
    ),
    trial("lazy screening", {"LAZY_SCREENING_MIN_RIVALS": inf}, 3_300, FACILITIES, "count <= 60", **PLAIN),
    trial(
        "all scoring rules", {"GREEDY_ALL_RULES_MAX_ENTRIES": inf}, 500, VARIANCE, "cost <= 30", **UNRELIABLE
    ),
    trial(
        "fast scenarios", {"FAST_SEARCH_MAX_ENTRIES": 1e15}, 1_200, FACILITIES, "count <= 20", **UNRELIABLE
    ),
    trial("batches", {"BATCHED_POINTS": inf}, 5_300, VARIANCE, "count <= 170", **PLAIN),
    trial("annealing rounds", {"ANNEALING_ENTRIES": 1e15}, 4_300, VARIANCE, "count <= 220", certify=False),
    trial("annealing", {"ANNEALING_MAX_SWAPS": 0}, 1_100, VARIANCE, "count <= 55", certify=False),
    trial(
        "swaps after annealing",
        {"POLISH_AFTER_ANNEALING_MAX_PROBES": inf},
        1_100,
        VARIANCE,
        "count <= 55",
        certify=False,
    ),
    trial("small polish", {"POLISH_SMALL_ENTRIES": 0}, 90, VARIANCE, "cost <= 7", towns=16, certify=False),
    trial("medium polish", {"POLISH_MEDIUM_ENTRIES": 0}, 600, VARIANCE, "cost <= 40", towns=4, certify=False),
    trial("rounding", {"ROUNDING_MAX_STEP_COST": 0}, 300, COVERAGE.format(800), "count <= 22", towns=3),
    trial("rounding too large", {"ROUNDING_MAX_STEP_COST": inf}, 800, FACILITIES, "count <= 20"),
    trial("widening", {"ROUNDING_WIDEN_MAX_CORE": 0}, 300, COVERAGE.format(800), "count <= 22", towns=5),
    trial(
        "widening a large core",
        {"ROUNDING_WIDEN_MAX_CORE": inf},
        800,
        COVERAGE.format(420),
        "count <= 75",
        towns=3,
    ),
    trial(
        "online prefixes",
        {"ONLINE_PREFIXES_MAX_STEP_COST": inf},
        3_300,
        FACILITIES,
        "count <= 60",
        report="bound",
        polish=False,
    ),
]
