"""The nearest-landing bound on variance reduction, for sensors that land by chance.

Other bounds replace the landings by their expectation, and so cannot see that chance leaves gaps. This one bounds
each target's expected variance from below, case by case of which point near it is the first to get a reading.
docs/background/bounds.md has the proof.

    view.py       the points, the probes and the covariance that one view sees
    fields.py     a trial field for each case of one target
    floors.py     from the fields to a lower bound on its variance that is convex in the plan
    tangents.py   from those to a linear bound on the value
    bound.py      the search for the fractional plan at which all this is tightest
"""
