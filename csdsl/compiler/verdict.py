"""Whether the objective is submodular: proved by a rule or by enumeration, refuted by a witness, or unknown."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from csdsl.compiler.objective import ObjectiveTerm
from csdsl.core.objectives.counterexample import Violation, check_all_subsets, try_small_groups
from csdsl.runtime.arrays import Bools, Ints


@dataclass(frozen=True)
class SubmodularityVerdict:
    """The verdict on one term of the goal, with those on its parts."""

    term: ObjectiveTerm
    verdict: Literal["proved", "refuted", "unknown"]
    reason: str
    parts: list[SubmodularityVerdict]
    violation: Violation | None = None  # the witness that refutes it
    on_average: bool = False  # proved for the expectation, which says nothing of a sample's mean

    def culprit(self) -> SubmodularityVerdict | None:
        """Return the verdict on the smallest expression that loses the proof, or None if it is proved."""
        if self.verdict == "proved":
            return None
        for part in self.parts:
            if culprit := part.culprit():
                return culprit
        return self


def judge_submodularity(term: ObjectiveTerm, usable: Bools) -> SubmodularityVerdict:
    """Judge a term over the candidates that are `usable` and can give a reading."""
    laws = [leaf.objective.outcomes for leaf in term.leaves()]
    can_read = [usable if law is None else law.n_choices[: len(usable)] > 0 for law in laws]
    usable = usable & np.any(can_read, axis=0)
    return _judge(term, np.flatnonzero(usable))


def _judge(term: ObjectiveTerm, candidates: Ints) -> SubmodularityVerdict:
    objective = term.objective
    parts = [_judge(part, candidates) for part in term.parts]
    if reason := _proof_by_rule(term, parts):
        on_average = any(part.on_average for part in parts)
        return SubmodularityVerdict(term, "proved", reason, parts, on_average=on_average)

    check = check_all_subsets(objective, candidates)
    if check and check.submodular:
        reason = f"enumeration: returns diminish on every subset of the {len(candidates)} possible probes"
        return SubmodularityVerdict(term, "proved", reason, parts, on_average=objective.n_sampled_means > 0)

    if check:
        violation = check.counterexample
    else:
        violation = try_small_groups(objective, candidates, [leaf.objective for leaf in term.leaves()])
    if violation:
        reason = "a probe gains more after another has been added"
        return SubmodularityVerdict(term, "refuted", reason, parts, violation)
    return SubmodularityVerdict(term, "unknown", objective.why_unproved, parts)


def _proof_by_rule(term: ObjectiveTerm, parts: list[SubmodularityVerdict]) -> str | None:
    if any(part.verdict != "proved" for part in parts):
        return None
    return term.why_submodular or term.objective.submodularity_proof()
