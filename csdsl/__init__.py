"""A language and solver for deciding which sensors to place or poll.

`load` reads a spec into a `Model`, whose methods check, solve, audit, evaluate, predict and sweep it.
Each name is imported when it is first used, so that `csdsl --help` waits for no library.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` would delay the command line's handling of Ctrl-C.
if TYPE_CHECKING:
    from csdsl.api.answers import Plan, Sweep, SweepPoint
    from csdsl.api.campaign import Campaign
    from csdsl.api.fuse import fuse
    from csdsl.api.loading import load, loads
    from csdsl.api.model import Model
    from csdsl.api.options import FuseOptions, Scheduler, SolveOptions, TableArguments
    from csdsl.api.tables import DescribedTable, TableLike, table
    from csdsl.audit.findings import Audit, Breach, ClauseCost, Coverage, Unchecked, Unreachable
    from csdsl.commands.campaign.replay_record import CampaignReplay
    from csdsl.diagnostics import CsdslError, Diagnostic, Infeasible
    from csdsl.fusion.answer import Fusion
    from csdsl.results import (
        Baseline,
        BayesEstimate,
        Benefit,
        BudgetUse,
        CampaignDay,
        CampaignStatus,
        Certificate,
        Check,
        CommittedProbe,
        CrossValidation,
        DataHealth,
        Estimate,
        Evaluation,
        ForgottenOwner,
        GaussianEstimate,
        Guarantee,
        OwnerAccount,
        PoolSummary,
        Probe,
        ProbeName,
        RecordedAnswers,
        Remaining,
        Replay,
        ReplayedDay,
        Samples,
        SlotProbes,
        Step,
        Submodularity,
        UnseenError,
        Weakness,
        Witness,
    )

__version__ = "0.1.0"
# Type checkers read only a list that is written out.
__all__ = [
    "Audit", "Baseline", "BayesEstimate", "Benefit", "Breach", "BudgetUse", "Campaign", "CampaignDay",
    "CampaignReplay", "CampaignStatus", "Certificate", "Check", "ClauseCost", "CommittedProbe", "Coverage",
    "CrossValidation", "CsdslError", "DataHealth", "DescribedTable", "Diagnostic", "Estimate", "Evaluation",
    "ForgottenOwner", "FuseOptions", "Fusion", "GaussianEstimate", "Guarantee", "Infeasible", "Model",
    "OwnerAccount", "Plan", "PoolSummary", "Probe", "ProbeName", "RecordedAnswers", "Remaining", "Replay",
    "ReplayedDay", "Samples", "Scheduler", "SlotProbes", "SolveOptions", "Step", "Submodularity", "Sweep",
    "SweepPoint", "TableArguments", "TableLike", "Unchecked", "Unreachable", "UnseenError", "Weakness",
    "Witness", "fuse", "load", "loads", "table",
]  # fmt: skip
# Every other name is a record of `csdsl.results`.
_NAMES_BY_MODULE = {
    "csdsl.api.answers": ("Plan", "Sweep", "SweepPoint"),
    "csdsl.api.campaign": ("Campaign",),
    "csdsl.api.fuse": ("fuse",),
    "csdsl.api.loading": ("load", "loads"),
    "csdsl.api.model": ("Model",),
    "csdsl.api.options": ("FuseOptions", "Scheduler", "SolveOptions", "TableArguments"),
    "csdsl.api.tables": ("DescribedTable", "TableLike", "table"),
    "csdsl.audit.findings": ("Audit", "Breach", "ClauseCost", "Coverage", "Unchecked", "Unreachable"),
    "csdsl.commands.campaign.replay_record": ("CampaignReplay",),
    "csdsl.diagnostics": ("CsdslError", "Diagnostic", "Infeasible"),
    "csdsl.fusion.answer": ("Fusion",),
}

if not TYPE_CHECKING:  # A type checker that saw this function would accept any misspelled name.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'csdsl' has no attribute {name!r}")
        homes = (module for module, names in _NAMES_BY_MODULE.items() if name in names)
        return getattr(import_module(next(homes, "csdsl.results")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
