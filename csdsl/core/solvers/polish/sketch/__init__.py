"""Annealing on a sketch of the objective, where a move takes about a hundredth of the time.

Which packing fits, or which owners to pay, takes very many moves to find, and hardly depends on the last digit of a
gain. The sketch only proposes plans. The objective itself ranks and finishes them.

    overlaps.py  what two candidates lose by being in one plan
    model.py     the sketch, which is made of those overlaps
    tally.py     what each candidate would gain, cost and breach by joining a changing plan
    chain.py     one cooling
    trials.py    how many coolings, and what becomes of their plans
"""
