"""What earlier probes have added to their owners' pay, as the planner works it out."""

import numpy as np
import pandas as pd

from csdsl.compiler.constraints.past import PastProbes
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.data.clock import Clock
from csdsl.data.pools.terms import Terms
from csdsl.language.ir import Pay
from csdsl.runtime.arrays import Floats


def past_pay(terms: Terms, clock: Clock, past: PastProbes) -> Floats:
    """Return what each entry added to its owner's pay, or NaN if a blank hides that."""
    pay = np.zeros(len(past.owners))
    for term in terms.clauses:
        rows = np.flatnonzero((term.binds | term.match_unknown)[past.owners])
        if not isinstance(term.clause, Pay) or not len(rows):
            continue
        rows = rows[np.argsort(past.times[rows], kind="stable")]
        owners, _, times, own_counts, own_answers = past.take(rows)
        period = term.clause.period
        periods = period_numbers(clock.local(times), period) if period else np.zeros(len(rows), int)
        amounts = pd.DataFrame({"counts": own_counts, "answers": own_answers})
        counts, answers = amounts.groupby([owners, periods]).cumsum().to_numpy().T
        before = term.pay(owners, counts - own_counts, answers - own_answers)
        rises = np.fmax(term.pay(owners, counts, answers) - before, 0)
        in_force = term.in_force(owners, times)
        pay[rows[in_force]] = np.where((term.blank | term.match_unknown)[owners], np.nan, rises)[in_force]
    return pay
