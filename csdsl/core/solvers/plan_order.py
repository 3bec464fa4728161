"""Keeping a plan's probes roughly in the order of their worth while they are exchanged."""

from csdsl.core.problem import Selection


def in_old_order(old: Selection, new: Selection) -> Selection:
    """Return `new` with newcomers in the places of those who left, so that what matters most still comes first."""
    in_old = set(old)
    in_new = set(new)
    newcomers = (probe for probe in new if probe not in in_old)
    places = [probe if probe in in_new else next(newcomers, None) for probe in old]
    return (*(probe for probe in places if probe is not None), *newcomers)
