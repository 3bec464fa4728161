"""What live knowledge is worth on real fleets: python campaign_value.py [CASE ...] [--within-training] [--replay].

It reads sf_cabs and austin_weeks from CSDSL_DATA (docs/data.md).
A campaign runs on the later days through `next` and `record`, for two hours from each of four start times.
Where its probes land, and what they are worth, is worked out by code that shares nothing with csdsl.
The open loop is the plan of `solve` for the same hours. With --replay, `campaign replay` runs the whole days instead.
"""

import argparse
import tempfile
from pathlib import Path

import fleet_scoring as scoring
import fleets
import numpy as np
import pandas as pd

import csdsl

# What the campaign is told, and how many seconds late.
KNOWLEDGE = {
    "nothing": ("nothing", 0),
    "online": ("online", 0),
    "positions": ("positions", 0),
    "15 min old": ("positions", 900),
    "60 min old": ("positions", 3600),
}


def model_from(city, start, training, sites):
    _, slots, step = city.polled
    limit = f"count per slot <= {fleets.PROBES_PER_SLOT}"
    text = fleets.SPEC.format(
        start=start,
        slots=slots,
        step=step,
        city=city,
        reads="once",
        objective="variance_reduction(f)",
        limit=limit,
    )
    return csdsl.loads(text, {"gps": training, "sites_table": sites})


class Days:
    """The later days of one city, and the truth about them."""

    def __init__(self, city, training, later, sites):
        self.city, self.training, self.later, self.sites = city, training, later, sites
        self.starts, self.n_slots, self.step = city.polled
        self.sensors = sorted(training["sensor"].unique())

    def instants(self, day, start):
        return pd.Timestamp(f"{day} {start}", tz=self.city.zone).timestamp() + self.step * np.arange(
            self.n_slots
        )

    def truth(self, instants):
        return scoring.sites_at(
            self.later, self.sensors, instants, self.sites, self.city.snap, interpolate=False
        )

    def value(self, plan, truth):
        readings = scoring.readings_of(plan, truth[:, :, None])
        return scoring.variance_removed(readings, self.sites, self.city.field, self.step)

    def open_loop(self, day, start):
        instants = self.instants(day, start)
        answer = model_from(self.city, f"{day} {start}", self.training, self.sites).solve(
            validate=False, certify=False, epsilon=0.1
        )
        plan = np.zeros((len(self.sensors), self.n_slots), bool)
        for probe in answer.probes:
            plan[self.sensors.index(probe.sensor), instants == pd.Timestamp(probe.time).timestamp()] = True
        return plan

    def open_loop_values(self):
        """One plan for weekdays and one for weekends, at each start time."""
        plans = {}
        for start in self.starts:
            for day in self.city.later_days:
                kind = (start, pd.Timestamp(day).weekday() >= 5)
                if kind not in plans:
                    plans[kind] = self.open_loop(day, start)
                yield self.value(plans[kind], self.truth(self.instants(day, start)))

    def live_values(self, knows, delay):
        """The start times overlap for the buses, so each has its own ledger."""
        model = model_from(self.city, f"{self.city.later_days[0]} 00:00", self.training, self.sites)
        for start in self.starts:
            with tempfile.TemporaryDirectory() as folder:
                campaign = model.campaign(Path(folder) / "ledger.db")
                for day in self.city.later_days:
                    instants = self.instants(day, start)
                    truth = self.truth(instants)
                    asked = [
                        self.cycle(campaign, now, held, knows, delay)
                        for now, held in zip(instants, truth.T, strict=True)
                    ]
                    yield self.value(np.array(asked).T, truth)

    def cycle(self, campaign, now, held, knows, delay):
        """Run one slot, in which the sensors are at the sites `held`, and mark those that were asked."""
        latest = (
            self.later[self.later["time"].between(now - delay - 4 * 3600, now - delay)]
            .groupby("sensor")
            .tail(1)
        )
        feeds = {
            "nothing": {},
            "online": {"online": latest["sensor"][latest["time"] > now - delay - scoring.HOLD]},
            "positions": {"positions": latest},
        }
        probes = campaign.next(now, **feeds[knows]).probes
        asked = [self.sensors.index(probe.sensor) for probe in probes]
        answers = [
            {"probe": probe.id, "value": 1.0 if site >= 0 else None, "site": self.sites["id"].get(site)}
            for probe, site in zip(probes, held[asked], strict=True)
        ]
        campaign.record(pd.DataFrame(answers, dtype=object))
        return np.isin(np.arange(len(self.sensors)), asked)

    def replayed_values(self, knows, delay):
        model = model_from(self.city, f"{self.city.later_days[0]} 00:00", self.training, self.sites)
        by_day = model.replay(self.later, knows, delay).by_day
        return [day.value for day in by_day if day.date in self.city.later_days]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["open loop", *KNOWLEDGE]
    parser.add_argument("cases", nargs="*", default=cases)
    parser.add_argument("--within-training", action="store_true")
    parser.add_argument("--replay", action="store_true")
    arguments = parser.parse_args()
    if set(arguments.cases) - set(cases):
        parser.error(f"the cases are: {'; '.join(cases)}")
    cities = [fleets.read_city(city, arguments.within_training) for city in fleets.CITIES]
    for city, training, later, sites in cities:
        days = Days(city, training, later, sites)
        run = days.replayed_values if arguments.replay else days.live_values
        values = {
            case: np.mean(list(run(*KNOWLEDGE[case]) if case in KNOWLEDGE else days.open_loop_values()))
            for case in arguments.cases
            if case in KNOWLEDGE or not arguments.replay
        }
        table = pd.DataFrame(
            {"value": values, "times the first": pd.Series(values) / next(iter(values.values()))}
        )
        print(city.name, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
