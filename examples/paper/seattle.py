"""Real Seattle speeds, with made-up route requests and drivers on the same roads."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

REQUESTS, DRIVERS, DAYS = 3166, 85, 18
# The paper's volunteers shared an employer, so most made-up trips start or end near one place: Bellevue.
WORKPLACE, REACH_KM, COMMUTES = (47.62, -122.19), 3.0, 0.8


def read(folder: Path, seed: int) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """The tables to plan with and those to test on, by parameter name. Each is split two to one."""
    stations = pd.read_csv(folder / "sites.csv").dropna(subset=["lat", "lon"])
    speeds = pd.read_csv(folder / "history.csv.gz")[["time", *stations.id]]
    mainline, ramps = (pd.read_csv(folder / name) for name in ("edges.csv", "edges_interchange_derived.csv"))
    links = pd.concat([mainline, ramps, ramps.rename(columns={"from": "to", "to": "from"})])
    trips, random = _possible_trips(stations, links), np.random.default_rng(seed)

    requests = _draw(trips, REQUESTS, random).rename_axis("route")
    # Each driver has two habitual trips, and makes any other on one day in four.
    habits = _draw(trips, 2 * DRIVERS, random).site.to_numpy().reshape(DRIVERS, 2)
    days = _draw(trips, DAYS * DRIVERS, random)
    driver = days.index.to_numpy() % DRIVERS
    usual = habits[driver, random.integers(2, size=len(days))]
    days = days.assign(sensor=driver, site=days.site.where(random.random(len(days)) < 0.25, usual))

    train, test = (
        {"history": history, "requests": routes.explode("site").reset_index(), "drivers": _presence(driven)}
        for history, routes, driven in zip(*map(_split, (speeds, requests, days)), strict=True)
    )
    stations["usual_speed"] = train["history"][stations.id].mean().to_numpy()
    return train | {"stations": stations, "links": links}, test


def _possible_trips(stations: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    """For each pair of stations that a car can drive between, those on the way and the trip's chance."""
    graph = nx.from_pandas_edgelist(links, "from", "to", "length_m", nx.DiGraph)
    north, east = (stations[["lat", "lon"]].to_numpy() - WORKPLACE).T * [[111], [75]]  # km per degree here
    pull = dict(zip(stations.id, np.exp(-np.hypot(north, east) / REACH_KM), strict=True))
    trips = pd.DataFrame(
        {"site": [stop for stop in path if stop in pull], "pull": pull[start] + pull[end]}
        for start in pull
        for end, path in nx.single_source_dijkstra_path(graph, start, weight="length_m").items()
        if end in pull and end != start
    )
    return trips.assign(chance=COMMUTES * trips.pull / trips.pull.sum() + (1 - COMMUTES) / len(trips))


def _draw(trips: pd.DataFrame, count: int, random: np.random.Generator) -> pd.DataFrame:
    return trips[["site"]].iloc[random.choice(len(trips), count, p=trips.chance)].reset_index(drop=True)


def _split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    cut = 2 * len(table) // 3
    return table[:cut], table[cut:]


def _presence(days: pd.DataFrame) -> pd.DataFrame:
    """Each driver's share of visits to each station."""
    return days.explode("site").groupby("sensor").site.value_counts(normalize=True).reset_index(name="p")
