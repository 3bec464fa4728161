"""csdsl's side of each race: a whole `loads(...).solve(...)` from the same arrays that the peer gets."""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd

import csdsl

FIXED = "sensors offered { availability = fixed(area) }"
VARIANCE = "maximize variance_reduction(field)"


def _solve(data, body, sites, params, **options):
    names = "".join(f'param {name} = "{name}.csv"\n' for name in ("spots", *params))
    text = f"{names}sites area = table(spots)\n{body}\nsubject to {{ count <= {data['k']} }}"
    return solved(csdsl.loads(text, {"spots": sites, **params}).solve(**options | data.get("options", {})))


def solved(plan):
    picks = [int(probe.sensor) if probe.sensor.isdigit() else probe.sensor for probe in plan.probes]
    ratio = plan.certificate and plan.certificate.ratio
    return {"picks": picks, "stages": plan.seconds, "value": plan.value.estimate, "certified": ratio}


def _numbered(count, **columns):
    return pd.DataFrame({"id": np.arange(count), **columns})


def _table(data, name):
    return pd.DataFrame(data[name], copy=False) if data.get("is_frame") else data[name]


def dense(data):
    body = (
        f"phenomenon field {{ kernel = matrix(given); noise = {data['noise'] ** 0.5} }}\n{FIXED}\n{VARIANCE}"
    )
    return _solve(
        data,
        body,
        _numbered(len(data["matrix"])),
        {"given": _table(data, "matrix")},
        polish=False,
        certify=False,
    )


def snapshots(data):
    keys = f"history = past; kernel = empirical(shrink: 0.05); noise = {data['noise'] ** 0.5}"
    sites, body = _numbered(data["snapshots"].shape[1]), f"phenomenon field {{ {keys} }}\n{FIXED}\n{VARIANCE}"
    return _solve(data, body, sites, {"past": _table(data, "snapshots")})


def mapped(data):
    """Fixed sensors, or with `visits` (sensor, site) moving ones, under a Matern kernel."""
    kernel = f"matern(nu: 1.5, length: {data['length']} m, sd: {data['sd']})"
    sites = _numbered(
        len(data["places"]), users=data["demand"], x=data["places"][:, 0], y=data["places"][:, 1]
    )
    pool, params = FIXED, {}
    if "visits" in data:
        visits = pd.DataFrame(data["visits"], columns=["sensor", "site"]).groupby("sensor")["site"]
        params["chances"] = visits.value_counts(normalize=True).rename("p").reset_index()
        pool = "sensors offered { availability = probabilities(chances) }"
    field = f"phenomenon field {{ kernel = {kernel}; noise = {data['noise'] ** 0.5} }}"
    return _solve(
        data, f"{field}\n{pool}\nmaximize variance_reduction(field, demand: area.users)", sites, params
    )


def facility(data):
    body = f"{FIXED}\nmaximize facility_location(matrix(given))"
    return _solve(data, body, _numbered(len(data["matrix"])), {"given": data["matrix"]})


def impact(data):
    scenario, sensor = np.nonzero(data["impacts"] < data["undetected"][:, None])
    harms = pd.DataFrame(
        {"scenario": scenario, "sensor": sensor, "impact": data["impacts"][scenario, sensor]}
    )
    spills = pd.DataFrame({"scenario": np.arange(len(data["undetected"])), "impact": data["undetected"]})
    body = f"{FIXED}\nminimize impact(harms, undetected: spills)"
    return _solve(data, body, _numbered(data["impacts"].shape[1]), {"harms": harms, "spills": spills})


def spec(data):
    return solved(csdsl.load(data["spec"]).solve(**data.get("options", {})))


def command(data):
    subprocess.run([sys.executable, "-m", "csdsl", *data["arguments"]], check=True, capture_output=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return {"megabytes": peak / (1e6 if sys.platform == "darwin" else 1e3)}
