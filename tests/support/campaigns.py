"""A made-up campaign: drivers on a line of sites, each of whom keeps mostly to one of them."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

import csdsl

ZONE = "Europe/Paris"
N_SITES = 8
SITES = pd.DataFrame(
    {"id": [f"s{site}" for site in range(N_SITES)], "lat": 45 + 0.01 * np.arange(N_SITES), "lon": 7.0}
)
DRIVERS = [f"driver{chr(ord('a') + number)}" for number in range(12)]
FIELD = """phenomenon f {
    kernel = exponential(length: 1.5 km, sd: 2); temporal = exponential(length: 1 h); noise = 1; mean = 10
}"""
TRACES = 'availability = traces("fixes.csv", snap: 500 m)'
HOME = "never within 300 m of point(owner.lat, owner.lon)"


def at(text):
    """A local time in March 2026, whose 2nd is a Monday and on whose 29th the clocks go forward."""
    return pd.Timestamp(f"2026-03-{text}", tz=ZONE)


def usual_site(driver):
    return DRIVERS.index(driver) % N_SITES


def fixes(first_day="2026-02-23", n_days=2, seed=0, hours=(0, 24)):
    """A fix every ten minutes. Each hour a driver is at their usual site, or else at any."""
    generator = np.random.default_rng(seed)
    times = pd.date_range(first_day, periods=144 * n_days, freq="10min", tz=ZONE)
    usual = np.array([usual_site(driver) for driver in DRIVERS])[:, None]
    shape = (len(DRIVERS), 24 * n_days)
    sites = np.where(generator.random(shape) < 0.6, usual, generator.integers(N_SITES, size=shape)).repeat(
        6, axis=1
    )
    rows = pd.DataFrame(
        {
            "sensor": np.repeat(DRIVERS, len(times)),
            "time": np.tile(times.as_unit("s").asi8, len(DRIVERS)),
            "lat": SITES["lat"].to_numpy()[sites.ravel()],
            "lon": 7.0,
        }
    )
    return rows[np.tile((times.hour >= hours[0]) & (times.hour < hours[1]), len(DRIVERS))]


def owners(**columns):
    """Everybody lives at the last site."""
    return pd.DataFrame(
        {"owner": DRIVERS, "consent": "yes", "rate": 1.0, "lat": 45.07, "lon": 7.0, **columns}
    )


class Folder:
    """A campaign's files, which a test may write again at any time."""

    def __init__(self, path):
        self.path = path
        self.ledger = path / "ledger.db"
        self.write("sites.csv", SITES)
        self.write("fixes.csv", fixes())
        self.write("owners.csv", owners())

    def write(self, name, table):
        table.to_csv(self.path / name, index=False)

    def spec(
        self,
        limits="count per slot <= 2",
        terms="",
        pool=TRACES,
        time="step = 1 h; slots = 2",
        goal="maximize variance_reduction(f)",
        field=FIELD,
        more="",
    ):
        """Write the spec, and return its campaign. `model` is then its model."""
        contract = f"contract c for cars {{\n{terms}\n}}" if terms else ""
        (self.path / "spec.cs").write_text(
            f"""sites area = table("sites.csv")
            time {{ start = "2026-03-02"; {time}; zone = "{ZONE}" }}
            {field}
            sensors cars {{ owners = table("owners.csv"); {pool} }}
            {contract}
            {more}
            {goal}
            subject to {{ {limits} }}"""
        )
        self.model = csdsl.load(self.path / "spec.cs")
        return self.model.campaign(self.ledger)

    def probes(self):
        """The ledger's probes, read with nothing of csdsl."""
        query = "SELECT probes.*, sensors.sensor AS name, owner FROM probes JOIN sensors ON sensors.id = probes.sensor"
        with closing(sqlite3.connect(self.ledger)) as connection:
            return pd.read_sql(query, connection)

    def audit(self):
        return self.model.validate(self.ledger)


def asked(slot):
    return [probe.sensor for probe in slot.probes]


def answers(slot, value=10.0, site="s0"):
    rows = [(probe.id, value, site) for probe in slot.probes]
    return pd.DataFrame(rows, columns=["probe", "value", "site"])


def positions(time, **sites):
    """Each driver's fix at a site's number."""
    rows = [(driver, time, SITES["lat"][site], 7.0) for driver, site in sites.items()]
    return pd.DataFrame(rows, columns=["sensor", "time", "lat", "lon"])
