"""Trials of the switches for many slots, readings and probes, on made-up sites along a ring."""

from math import inf

import numpy as np
import pandas as pd

import csdsl

FIELD = "kernel = exponential(length: 1.5 km, sd: 3); noise = 1; mean = 0"
GOAL = "maximize variance_reduction(f)"
FIXED = "sensors s { availability = fixed(area) }"
UNRELIABLE = "sensors s { availability = fixed(area); response = 0.7 }"
STEADY = "sensors s { availability = fixed(area); reads = always }"
STATIONS = "sensors old { availability = fixed(area where x > 4500); installed = true }"
STATIC = f"phenomenon f {{ {FIELD} }}"


def timed(n_slots):
    return f"""time {{ start = "2026-01-05 00:00"; slots = {n_slots}; step = 1 h; zone = "UTC" }}
        phenomenon f {{ {FIELD}; temporal = exponential(length: 2 h) }}"""


def model(n_sites, text):
    generator = np.random.default_rng(n_sites)
    angles = generator.uniform(0, 2 * np.pi, n_sites)
    radii = generator.normal(4_000, 700, n_sites)
    sites = pd.DataFrame({"id": range(n_sites), "x": radii * np.cos(angles), "y": radii * np.sin(angles)})
    earlier = pd.DataFrame({"site": generator.integers(n_sites, size=n_sites), "value": 0.5})
    params = 'param spots = "spots.csv"; param earlier = "earlier.csv"; sites area = table(spots)'
    return csdsl.loads(f"{params}\n{text}", {"spots": sites, "earlier": earlier})


def solving(n_sites, field, pool, count, **options):
    text = f"{field}; {pool}; {GOAL}; subject to {{ count <= {count} }}"
    return lambda: lambda: model(n_sites, text).solve(certify=False, **options).value.estimate


def estimating():
    generator = np.random.default_rng(0)
    hours = pd.to_timedelta(generator.integers(60, size=2_500), unit="h")
    sites = generator.integers(250, size=2_500)
    log = pd.DataFrame({"site": sites, "time": pd.Timestamp("2026-01-05") + hours, "value": sites % 4})
    return lambda: float(model(250, timed(60)).predict(log)["sd"].mean())


READ_BEFORE = f"phenomenon f {{ {FIELD}; readings = earlier }}"
TRIALS = [
    ("static stand-in", {"STAND_IN_STEP_COST": inf}, solving(200, timed(30), STEADY, 8)),
    ("overlaps", {"STAND_IN_STEP_COST": inf}, solving(200, timed(72), UNRELIABLE, 120)),
    ("known readings", {"FILTERED_SLOTS": inf}, solving(250, timed(60), f"{FIXED}; {STATIONS}", 40)),
    ("dense overlaps", {"OVERLAP_GAIN": inf}, solving(200, timed(72), FIXED, 1_200, polish=False)),
    (
        "overlaps of long plans",
        {"LONG_OVERLAP_STEPS": 0},
        solving(200, timed(130), FIXED, 2_000, polish=False),
    ),
    ("shortlists", {"SHORTLISTED_CANDIDATES": inf}, solving(400, timed(400), UNRELIABLE, 600, polish=False)),
    ("spans", {"SPAN_SAVING": inf}, solving(200, timed(500), UNRELIABLE, 2_000, polish=False)),
    ("early stop", {"VALUE_WORK": inf}, solving(600, STATIC, UNRELIABLE, 250, polish=False)),
    (
        "few scenarios",
        {"FEW_SCENARIOS_HISTORY_COST": inf},
        solving(1_200, STATIC, UNRELIABLE, 600, polish=False),
    ),
    ("stored posterior", {"WELL_KNOWN_SHARE": inf}, solving(1_500, READ_BEFORE, FIXED, 40)),
    ("smoother", {"SMOOTHER_SAVING": inf}, estimating),
    ("pruned long plans", {"PRUNED_READINGS": inf}, solving(4_500, STATIC, FIXED, 600, polish=False)),
    (
        "sparse separate sums",
        {"SEPARATE_SPARSE_RATIO": inf},
        solving(4_500, STATIC, FIXED, 600, polish=False),
    ),
    ("large polish", {"POLISH_LARGE_ENTRIES": 1e30}, solving(2_500, STATIC, FIXED, 700)),
]
