"""A random walk among plans, for the problems on which greedy and single swaps stall far from the best.

Those have cost in the goal, a spacing, fees, minimum counts, or a value that one weakest spot sets. The walk anneals
an energy in which the spacing and any target are soft, and keeps the best plan by the goal itself that it meets.

    energy.py    what the walk prefers, and how that changes as it cools
    moves.py     where it is, and its three kinds of move
    stand_bys.py the few candidates that most redraws look at
    records.py   the best plan that it has met
    rounds.py    where each round starts, and when to stop
"""
