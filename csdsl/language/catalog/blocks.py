"""The keys of each kind of block."""

from csdsl.language.catalog import limits
from csdsl.language.catalog.parameters import (
    CHANCE,
    COUNTING,
    DURATION,
    FRACTION,
    KERNEL,
    NOT_NEGATIVE,
    NUMBER,
    TABLE,
    TEXT,
    TRUTH,
    WHOLE,
    Parameter,
    Range,
    by_name,
    count,
)
from csdsl.language.catalog.types import Type

SOLVERS = ("auto", "greedy", "celf", "matroid_greedy", "supermodular_cost", "exact", "random")
_A_SECOND_OR_MORE = Range("1 s or more", lambda value: value >= 1)

TIME = by_name(
    Parameter("start", TEXT, 'When the first slot begins, such as `"2026-03-02 16:00"`.'),
    Parameter(
        "slots",
        NUMBER,
        "How many slots there are; in a campaign, how far it looks ahead.",
        COUNTING,
        limits.SLOTS,
    ),
    Parameter("step", DURATION, "The length of a slot.", _A_SECOND_OR_MORE),
    Parameter("end", TEXT, "When a campaign is over. No slot starts from then on."),
    Parameter("zone", TEXT, 'The IANA time zone, such as `"America/Chicago"`.'),
)

PHENOMENON = by_name(
    Parameter("kernel", KERNEL, "The covariance between sites."),
    Parameter(
        "temporal", KERNEL, "The correlation between slots; its `length` is a duration.", spans_time=True
    ),
    Parameter("noise", NUMBER, "The standard deviation of one reading.", NOT_NEGATIVE),
    Parameter(
        "history", (*TABLE, Type.FUSION), "Past snapshots: a column for each site, or time, id, value."
    ),
    Parameter("readings", TABLE, "A log of what is already known."),
    Parameter(
        "mean", NUMBER, "The prior mean. Left out, it comes from `history` or the `survey`.", varies=True
    ),
    Parameter(
        "survey",
        (Type.CELL,),
        "A column of a table of samples with coordinates, such as `samples.zinc`.",
        varies=True,
    ),
    Parameter(
        "trend",
        (Type.LIST,),
        "Covariates with unknown coefficients: columns of the sites, formulas of them, or rasters.",
    ),
    Parameter(
        "transform",
        (),
        "The scale on which it is Gaussian. Left out, `auto` if every `sd` and the mean are learned.",
        words=("auto", "none", "sqrt", "log"),
    ),
    Parameter(
        "nugget",
        (),
        "With a `survey`, whether `white` is the same all over a `site`, or varies within its `square`. "
        "Left out, `square` if it is fitted.",
        words=("site", "square"),
    ),
    Parameter(
        "occupancy", NUMBER, "For a search: the chance that a site holds an asset.", CHANCE, varies=True
    ),
    Parameter("unit", TEXT, 'The unit of its values, such as `"km/h"`, for summaries and maps.'),
)

SENSORS = by_name(
    Parameter("availability", (Type.AVAILABILITY,), "Which sensors there are, and where a probe lands."),
    Parameter("cost", NUMBER, "The price of one probe.", NOT_NEGATIVE, varies=True),
    Parameter(
        "measures",
        (Type.LIST, Type.PHENOMENON),
        "The phenomena that it reads. It is needed if there are several phenomena and several pools.",
        item=Parameter("measures", (Type.PHENOMENON,)),
    ),
    Parameter(
        "noise",
        (*NUMBER, Type.LIST),
        "Replaces the phenomenon's `noise` for this pool. A list has a number for each of its `measures`.",
        NOT_NEGATIVE,
        varies=True,
        item=Parameter("noise", NUMBER, range=NOT_NEGATIVE),
    ),
    Parameter("response", NUMBER, "The chance that a probe is answered. Left out, 1.", CHANCE, varies=True),
    Parameter("false_alarm", NUMBER, "The chance that a detector fires at nothing.", CHANCE, varies=True),
    Parameter(
        "repeat",
        NUMBER,
        "Probes of one sensor in one slot. Left out, 1; for `cells`, any number.",
        COUNTING,
        limits.REPEAT,
    ),
    Parameter("owners", TABLE, "A row for each owner, or for each `valid_from`; read as `owner.column`."),
    Parameter("past", TABLE, "A log of earlier probes, which count in every clause."),
    Parameter(
        "reads",
        (),
        "`always` is a mounted device: chosen and paid once, read in every slot. "
        "With `every 1 min` it reads as it drives.",
        words=("once", "always"),
        default="once",
        every=Parameter("every", DURATION, "The time between readings.", _A_SECOND_OR_MORE),
    ),
    Parameter(
        "installed", TRUTH, "Already there: free, always read, and in no count or plan.", default=False
    ),
    Parameter("reopen", TRUTH, "Also use stations whose `history` ended long ago.", default=False),
    Parameter(
        "existing",
        TRUTH,
        "Which fixed sensors are there today, so that a summary can say which to keep and which can close. "
        "Left out, those at stations whose `history` is still running. It does not change the plan.",
        varies=True,
    ),
    Parameter(
        "label",
        (*TEXT, Type.LIST),
        'What a summary calls one of them, such as `"station"`. A list gives the singular and the plural.',
        item=Parameter("label", TEXT),
    ),
    Parameter("currency", TEXT, 'What costs and pay are in, such as `"EUR"`, for summaries and pages.'),
    Parameter("contact", TEXT, "Whom owners can ask about their pages."),
)

SOLVE = by_name(
    Parameter(
        "epsilon",
        NUMBER,
        "Sets the number of scenarios: the value's error is at worst about this share of the objective's range.",
        FRACTION,
        limits.EPSILON,
        default=0.02,
    ),
    Parameter("delta", NUMBER, "The chance of a larger error.", FRACTION, limits.DELTA, default=0.05),
    Parameter("seed", NUMBER, "Fixes every random draw, and so the plan.", WHOLE, limits.SEED, default=0),
    Parameter("solver", (), "`auto` picks by the constraints.", words=SOLVERS, default="auto"),
    Parameter(
        "polish", TRUTH, "Improve the plan by local search, or solve a small problem outright.", default=True
    ),
    Parameter(
        "certify",
        TRUTH,
        "Bound the best plan; `auto` spends about as long as the rest of the solve, and `true` up to minutes.",
        words=("auto",),
        default="auto",
    ),
    Parameter(
        "search",
        (),
        "`proven` searches with enough scenarios for the guarantee to hold within `epsilon`.",
        words=("fast", "proven"),
        default="fast",
    ),
    Parameter("validate", TRUTH, "Also measure the method on days or history held out.", default=True),
    count("nodes", "Caps the branch and bound of `exact`.", COUNTING)._replace(default=20_000),
)

REPORT = by_name(
    Parameter("outline", (Type.AREA,), "A `region` to draw beneath the maps, such as a county's boundary."),
    Parameter(
        "network", (Type.NETWORK,), "Links to draw beneath the maps. Left out, any that a kernel names."
    ),
    Parameter(
        "names",
        (Type.CELL,),
        "The column of the sites' names, such as `stations.town`. Left out, any column called `name`.",
        varies=True,
    ),
)

BLOCKS = {"time": TIME, "phenomenon": PHENOMENON, "sensors": SENSORS, "solve": SOLVE, "report": REPORT}
