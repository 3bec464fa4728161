"""What plans for real fleets promise, beside what later days deliver: python fleets.py [JOB ...].

It reads sf_cabs and austin_weeks from CSDSL_DATA (docs/data.md). With --within-training
the last training days play the later ones, which is the only way in which a method may be chosen.
"""

import argparse
from dataclasses import dataclass, replace
from time import process_time

import fleet_scoring as scoring
import numpy as np
import pandas as pd
import real_data

import csdsl

DEVICES = 20
PROBES_PER_SLOT = 6
RANDOM_PLANS = 6
SUBFLEET_SHARE = 0.7


@dataclass(frozen=True)
class City:
    name: str
    zone: str
    snap: float
    field: scoring.Field
    training_days: list[str]
    later_days: list[str]
    mounted: tuple[list[str], int, int]  # start times, slots and seconds in a slot
    polled: tuple[list[str], int, int]


def dates(first, last):
    return list(pd.date_range(first, last).strftime("%Y-%m-%d"))


CITIES = [
    City(
        "sf_cabs",
        "America/Los_Angeles",
        snap=720,
        field=scoring.Field(length=1500, memory=7200),
        training_days=dates("2008-05-17", "2008-06-01"),
        later_days=dates("2008-06-02", "2008-06-08"),
        mounted=(["08:00", "05:00", "11:00"], 12, 3600),
        polled=(["07:00", "12:30", "17:00", "21:00"], 8, 900),
    ),
    City(
        "austin_weeks",
        "America/Chicago",
        snap=800,
        field=scoring.Field(length=3000, memory=3600),
        training_days=["2016-12-16", "2017-03-16"],
        later_days=["2017-03-21"],
        mounted=(["06:00", "06:10", "06:20"], 10, 1200),
        polled=(["06:00", "06:30", "07:00", "07:30"], 8, 900),
    ),
]
# Each job's `reads` and objective.
JOBS = {
    "polled": ("once", "variance_reduction(f)"),
    "mounted": ("always", "variance_reduction(f)"),
    "drive-by": ("every 1 min", "variance_reduction(f)"),
    "coverage": ("every 1 min", "coverage(radius: 0 m)"),
}
SPEC = """
param gps = "gps.csv"; param sites_table = "sites.csv"; param smooth = true
sites area = sites_table
time {{ start = "{start}"; slots = {slots}; step = {step} s; zone = "{city.zone}" }}
phenomenon f {{
  kernel = matern(nu: 1.5, length: {city.field.length} m, sd: {city.field.sd})
  temporal = exponential(length: {city.field.memory} s)
  noise = {city.field.noise}
}}
sensors fleet {{ availability = traces(gps, snap: {city.snap} m, smooth: smooth); reads = {reads} }}
maximize {objective}
subject to {{ {limit} }}
"""


def trial(city, job, number, training, later, sites):
    """Return the figures of one start time and one random subfleet."""
    generator = np.random.default_rng(number)
    reads, objective = JOBS[job]
    is_polled = reads == "once"
    starts, slots, step = city.polled if is_polled else city.mounted
    start = starts[number % len(starts)]
    everyone = training["sensor"].unique()
    sensors = sorted(generator.choice(everyone, round(SUBFLEET_SHARE * len(everyone)), replace=False))
    training = training[training["sensor"].isin(sensors)]
    offsets = np.arange(0, slots * step, 60 if reads.startswith("every") else step).reshape(slots, -1)

    def recorded(fixes, days):
        firsts = np.array([pd.Timestamp(f"{day} {start}", tz=city.zone).timestamp() for day in days])
        return scoring.sites_at(
            fixes, sensors, firsts[:, None, None] + offsets, sites, city.snap, offsets.shape[1] > 1
        )

    before = recorded(training, city.training_days)
    after = recorded(later, city.later_days)

    def delivered(plan):
        by_day = [scoring.readings_of(plan, day) for day in np.moveaxis(after, 1, 0)]
        if objective.startswith("coverage"):
            return np.mean([scoring.share_covered(readings, len(sites)) for readings in by_day])
        return np.mean([scoring.variance_removed(readings, sites, city.field, step) for readings in by_day])

    def solve(smooth):
        limit = f"count per slot <= {PROBES_PER_SLOT}" if is_polled else f"count <= {DEVICES}"
        first = f"{city.later_days[0]} {start}"
        text = SPEC.format(
            start=first, slots=slots, step=step, city=city, reads=reads, objective=objective, limit=limit
        )
        model = csdsl.loads(text, {"gps": training, "sites_table": sites, "smooth": smooth})
        answer = model.solve(validate=smooth, certify=False, **({} if "every" in reads else {"epsilon": 0.1}))
        plan = np.zeros((len(sensors), slots), bool)
        for probe in answer.probes:
            slot = int((pd.Timestamp(probe.time) - pd.Timestamp(first, tz=city.zone)).total_seconds() // step)
            plan[sensors.index(probe.sensor), slot if is_polled else slice(None)] = True
        return answer, plan

    started = process_time()
    answer, plan = solve(smooth=True)
    seconds = process_time() - started
    plain_answer, plain_plan = solve(smooth=False)
    count = PROBES_PER_SLOT if is_polled else DEVICES
    n_choices = slots if is_polled else 1
    on_duty = (before >= 0).sum(axis=(1, 3))
    if is_polled:
        cells = np.column_stack(
            [scoring.cover_cells(before[:, :, [slot]], count, len(sites)) for slot in range(slots)]
        )
    else:
        cells = scoring.cover_cells(before, count, len(sites))[:, None]
    rules = {
        "random": [
            scoring.top(generator.random((len(sensors), n_choices)), count) for _ in range(RANDOM_PLANS)
        ],
        "busiest": [scoring.top(on_duty if is_polled else on_duty.sum(axis=1, keepdims=True), count)],
        "cells": [cells],
    }
    return {
        "validated": np.nan if answer.validated is None else answer.validated,
        "delivered": delivered(plan),
        "model": answer.value.estimate,
        "plain says": plain_answer.value.estimate,
        "plain": delivered(plain_plan),
        **{
            name: np.mean([delivered(np.broadcast_to(each, plan.shape)) for each in plans])
            for name, plans in rules.items()
        },
        "seconds": seconds,
    }


def split_training(city, training):
    """Let the last third of the training days, or the last day, play the later ones."""
    n_later = max(1, len(city.training_days) // 3)
    city = replace(
        city, training_days=city.training_days[:-n_later], later_days=city.training_days[-n_later:]
    )
    is_later = training["time"] >= pd.Timestamp(city.later_days[0], tz=city.zone).timestamp()
    return city, training[~is_later], training[is_later]


def read_city(city, within_training):
    """Return the city, its training fixes, its later fixes and its sites."""
    sites = pd.read_csv(real_data.require(f"data/{city.name}/sites.csv"))
    training = scoring.read_fixes(real_data.require(f"data/{city.name}/train.csv.gz"))
    if within_training:
        return *split_training(city, training), sites
    return city, training, scoring.read_fixes(real_data.require(f"data/{city.name}/later.csv.gz")), sites


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--within-training", action="store_true")
    arguments = parser.parse_args()
    if set(arguments.jobs) - set(JOBS):
        parser.error(f"the jobs are: {', '.join(JOBS)}")
    cities = [read_city(city, arguments.within_training) for city in CITIES]
    for city, training, later, sites in cities:
        rows = {}
        for job in arguments.jobs:
            trials = pd.DataFrame(
                [trial(city, job, number, training, later, sites) for number in range(arguments.trials)]
            )
            rows[job] = trials.mean()
            rows[job]["mean gap"] = (trials["validated"] - trials["delivered"]).abs().mean()
            for rival in ("plain", "cells"):
                rows[job][f"error of lead over {rival}"] = (trials["delivered"] - trials[rival]).sem()
        print(city.name, pd.DataFrame(rows).T.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
