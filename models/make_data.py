"""Writes the bundled models' tables. All of it is made up: `python -m csdsl.models.make_data FOLDER`."""

import sys
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from csdsl.runtime.arrays import Floats

SEGMENTS, DRIVERS = 534, 85
# Highways as waypoints, in kilometres from the centre.
HIGHWAYS = (
    ((-1, -14), (0, -5), (-1, 3), (1, 14)),
    ((-13, 1), (-4, 0), (5, 1), (13, -2)),
    ((6, -13), (8, -4), (7, 5), (1, 11)),
    ((-12, -9), (-5, -6), (3, -7), (11, -10)),
    ((-9, -11), (-7, -2), (-8, 6), (-3, 13)),
    ((-11, 8), (-2, 6), (6, 7), (12, 10)),
    ((-5, -4), (0, 2), (4, 6)),
)
DAYS = pd.date_range("2026-02-23", periods=3, tz="America/Los_Angeles")
LATER_DAYS = pd.date_range("2026-03-02", periods=5, tz="America/Los_Angeles")


def degrees(kilometres: Floats) -> dict[str, Floats]:
    return {"lat": (45 + kilometres[:, 1] / 111.2).round(5), "lon": (-120 + kilometres[:, 0] / 78.6).round(5)}


def road_graph() -> tuple[Floats, nx.Graph]:
    lines = [np.array(highway, float) for highway in HIGHWAYS]
    along = [np.append(0, np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1))) for line in lines]
    ends = np.round(np.cumsum([run[-1] for run in along]) / sum(run[-1] for run in along) * SEGMENTS).astype(
        int
    )
    roads = np.split(np.arange(SEGMENTS), ends[:-1])
    places = np.vstack([
        np.column_stack([np.interp(np.linspace(0, run[-1], len(road)), run, axis) for axis in line.T])
        for line, run, road in zip(lines, along, roads, strict=True)
    ])  # fmt: skip
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    graph = nx.Graph()
    for road in roads:
        nx.add_path(graph, road.tolist())
    for first, second in combinations(roads, 2):
        i, j = np.unravel_index(apart[np.ix_(first, second)].argmin(), (len(first), len(second)))
        if apart[first[i], second[j]] < 0.4:
            graph.add_edge(int(first[i]), int(second[j]))
    nx.set_edge_attributes(graph, {edge: round(1000 * apart[edge]) for edge in graph.edges}, "length")
    return places, graph


def city(generator: np.random.Generator) -> dict[str, pd.DataFrame]:
    places, graph = road_graph()
    ids = np.array([f"s{number:03}" for number in range(SEGMENTS)])
    central = np.exp(-np.linalg.norm(places, axis=1) / 3)

    def commute() -> list[int]:
        work = generator.choice(SEGMENTS, p=central / central.sum())
        return nx.shortest_path(graph, int(generator.integers(SEGMENTS)), int(work), weight="length")

    flow = np.bincount(np.concatenate([commute() for _ in range(1500)]), minlength=SEGMENTS)
    poles = np.where(generator.random(SEGMENTS) < 0.2, "yes", "no")
    routes = {f"d{number:02}": commute() + commute()[::-1] for number in range(DRIVERS)}
    chances = pd.DataFrame(
        [(name, ids[site]) for name, route in routes.items() for site in route], columns=["sensor", "site"]
    )
    shares = chances.groupby("sensor")["site"].value_counts(normalize=True).sort_index()
    volunteers = dict(list(routes.items())[:40])
    homes = degrees(places[[route[0] for route in volunteers.values()]])
    owners = {
        "owner": list(volunteers),
        "tier": generator.choice(["basic", "plus"], len(volunteers), p=[0.7, 0.3]),
        "consent": generator.choice(["yes", "no"], len(volunteers), p=[0.9, 0.1]),
        "home_lat": homes["lat"],
        "home_lon": homes["lon"],
    }
    lines = {f"bus{number:02}": commute() + commute()[::-1] for number in range(24)}
    return {
        "roads.csv": pd.DataFrame({"id": ids, **degrees(places), "flow": flow, "has_pole": poles}),
        "road_links.csv": pd.DataFrame(
            [(ids[a], ids[b], length) for a, b, length in graph.edges(data="length")],
            columns=["from", "to", "length_m"],
        ),
        "drivers.csv": (np.floor(9e3 * shares) / 1e4).rename("p").reset_index(),
        "owners.csv": pd.DataFrame(owners),
        "car_fixes.csv.gz": fixes(generator, places, volunteers, DAYS),
        "bus_fixes.csv.gz": fixes(generator, places, lines, DAYS),
        "car_later.csv.gz": fixes(np.random.default_rng(2), places, volunteers, LATER_DAYS),
        "bus_later.csv.gz": fixes(np.random.default_rng(1), places, lines, LATER_DAYS),
    }


def fixes(
    generator: np.random.Generator, places: Floats, routes: dict[str, list[int]], days: pd.DatetimeIndex
) -> pd.DataFrame:
    """Each vehicle drives its route to and fro in the late afternoon, with a fix every five minutes."""
    trips = []
    for owner, route in routes.items():
        usual = generator.uniform(15 * 60, 16.5 * 60)
        for day in days:
            minutes = round(usual + generator.normal(0, 10)) + 5 * np.arange(30)
            sites = np.array(route + route[::-1])[6 * np.arange(30) % (2 * len(route))]
            times = [time.isoformat() for time in day + pd.to_timedelta(minutes, "min")]
            trips.append(
                pd.DataFrame(
                    {
                        "owner": owner,
                        "time": times,
                        **degrees(places[sites] + generator.normal(0, 0.02, (30, 2))),
                    }
                )
            )
    return pd.concat(trips)


def probe_log(generator: np.random.Generator, owners: pd.DataFrame) -> pd.DataFrame:
    """A month of probes that keeps the terms of `month_audit.cs`, but for the last two rows."""
    days = pd.bdate_range("2026-02-01", "2026-02-28", tz="America/Los_Angeles")
    willing = owners["owner"][owners["consent"] == "yes"].to_numpy()
    rows = [
        (owner, day + pd.Timedelta(hours=hour))
        for day in days
        for hour in (8, 17)
        for owner in generator.choice(willing, 4, replace=False)
    ]
    rows += [
        (rows[0][0], rows[0][1] + pd.Timedelta(minutes=10)),
        (willing[1], days[3] + pd.Timedelta(hours=22)),
    ]
    return pd.DataFrame([(owner, time.isoformat()) for owner, time in rows], columns=["owner", "time"])


def members(owners: pd.DataFrame) -> pd.DataFrame:
    """The same owners with dated terms: one withdraws on the third day, and one gets a higher rate on the fourth."""
    joined = owners.assign(valid_from="2026-02-01", rate=np.where(owners["tier"] == "plus", 1.0, 0.5))
    willing = joined[joined["consent"] == "yes"]
    withdrawal = willing.iloc[[0]].assign(valid_from="2026-03-04", consent="no")
    rise = willing.iloc[[1]].assign(valid_from="2026-03-05", rate=1.25)
    return pd.concat([joined, withdrawal, rise])[
        ["owner", "valid_from", "consent", "rate", "home_lat", "home_lon"]
    ]


def air(generator: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Forty stations' hourly readings: a daily rhythm, drifting weather and gaps."""
    places, ids = generator.uniform(-15, 15, (40, 2)), [f"st{number:02}" for number in range(40)]
    shape = np.linalg.cholesky(np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 20))
    times = pd.date_range("2026-01-05", periods=24 * 21, freq="h")
    weather = generator.normal(size=(len(times), 40)) @ shape.T
    for hour in range(1, len(times)):
        weather[hour] = 0.8 * weather[hour - 1] + 0.6 * weather[hour]
    rhythm = np.outer(np.sin(times.hour.to_numpy() * np.pi / 12), generator.uniform(1, 6, 40))
    values = generator.uniform(30, 45, 40) + rhythm + 7 * weather + generator.normal(0, 1, weather.shape)
    history = pd.DataFrame(
        np.where(generator.random(values.shape) < 0.03, np.nan, values.round(1)), columns=ids
    )
    history.insert(0, "time", times.strftime("%Y-%m-%dT%H:%M"))
    stations = pd.DataFrame({"id": ids, **degrees(places), "people": generator.integers(2, 60, 40) * 1000})
    return {"stations.csv": stations, "air_history.csv.gz": history[:336], "air_later.csv.gz": history[336:]}


def water(generator: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Water flows away from one reservoir. A spill harms every junction it reaches before it is detected."""
    places = generator.uniform(0, 6, (80, 2))
    apart, head = np.linalg.norm(places[:, None] - places, axis=2), np.linalg.norm(places, axis=1)
    pipes = nx.DiGraph()
    for junction in range(80):
        uphill = np.flatnonzero(head < head[junction])
        pipes.add_weighted_edges_from(
            (int(up), junction, apart[up, junction]) for up in uphill[np.argsort(apart[uphill, junction])[:2]]
        )
    people, impacts, undetected = generator.integers(20, 400, 80), [], []
    for source in sorted(pipes):
        reached = list(nx.single_source_dijkstra_path_length(pipes, source))
        harmed = np.cumsum(people[reached])
        impacts += [
            (f"spill{source:02}", f"j{junction:02}", harm)
            for junction, harm in zip(reached, harmed - people[reached], strict=True)
        ]
        undetected.append((f"spill{source:02}", harmed[-1]))
    junctions = {
        "id": [f"j{number:02}" for number in range(80)],
        **degrees(places),
        "cost": generator.integers(1, 4, 80),
    }
    return {
        "junctions.csv": pd.DataFrame(junctions),
        "spill_impacts.csv": pd.DataFrame(impacts, columns=["scenario", "sensor", "impact"]),
        "spills.csv": pd.DataFrame(undetected, columns=["scenario", "undetected_impact"]),
    }


def sea() -> dict[str, pd.DataFrame]:
    """Sixteen by sixteen patches, likeliest around the last known position, and two sweeps already made."""
    north, east = np.divmod(np.arange(256), 16)
    area = {
        "id": [f"{chr(ord('A') + column)}{row + 1}" for column, row in zip(east, north, strict=True)],
        "x": 1000 * east + 500,
        "y": 1000 * north + 500,
        "prior": (0.004 + 0.03 * np.exp(-((east - 10) ** 2 + (north - 6) ** 2) / 32)).round(3),
    }
    responses = {"sensor": ["8000m_1_0", "8000m_0_1"], "value": [1, 0]}
    return {
        "asset_search_area.csv": pd.DataFrame(area),
        "asset_search_responses.csv": pd.DataFrame(responses),
    }


def floodplain(generator: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Cells of 50 m beside a winding river, and 90 soil samples whose zinc falls with the distance from it."""

    def river_distance(places: Floats) -> Floats:
        return (places[:, 1] - 150 * np.sin(places[:, 0] / 350) - 150).round()

    north, east = np.divmod(np.arange(48 * 26), 48)
    centres = 50.0 * np.column_stack([east, north]) + 25
    centres = centres[(river_distance(centres) > 0) & (river_distance(centres) < 950)]
    places = centres[generator.choice(len(centres), 90, replace=False)] + generator.integers(-20, 21, (90, 2))
    distances = np.abs(river_distance(places))
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    departures = np.linalg.cholesky(0.16 * np.exp(-apart / 300) + 0.02 * np.eye(90)) @ generator.normal(
        size=90
    )
    corner = np.array([155_000, 420_000])
    cells = pd.DataFrame(centres + corner, columns=["x", "y"]).assign(
        river=river_distance(centres),
        district=np.array(["west", "middle", "east"])[(centres[:, 0] // 800).astype(int)],
    )
    samples = pd.DataFrame(places + corner, columns=["x", "y"]).assign(
        river=distances, zinc=np.exp(7 - 0.06 * np.sqrt(distances) + departures).round()
    )
    cells.insert(0, "id", [f"c{number:03}" for number in range(len(cells))])
    return {"floodplain_cells.csv": cells, "floodplain_samples.csv": samples}


def write_all(folder: Path) -> None:
    tables = city(np.random.default_rng(1)) | air(np.random.default_rng(2)) | water(np.random.default_rng(3))
    tables |= floodplain(np.random.default_rng(5))
    tables["february_log.csv"] = probe_log(np.random.default_rng(4), tables["owners.csv"])
    tables["members.csv"] = members(tables["owners.csv"])
    tables["probes_so_far.csv"] = pd.DataFrame(columns=["sensor", "time", "site", "value"])
    for name, table in (tables | sea()).items():
        compression = {"method": "gzip", "mtime": 0} if name.endswith(".gz") else None
        table.to_csv(folder / name, index=False, lineterminator="\n", compression=compression)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
