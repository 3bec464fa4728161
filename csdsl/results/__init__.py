"""The records that the commands answer with. They are plain data, and their fields are the JSON formats."""

from csdsl.results.benefit import Benefit
from csdsl.results.campaign import (
    BudgetUse,
    CampaignDay,
    CampaignStatus,
    CommittedProbe,
    ForgottenOwner,
    OwnerAccount,
    RecordedAnswers,
    SlotProbes,
)
from csdsl.results.check import Check, CrossValidation, DataHealth, PoolSummary, Samples, Weakness
from csdsl.results.claims import (
    Certificate,
    Estimate,
    Guarantee,
    ProbeName,
    Step,
    Submodularity,
    Witness,
)
from csdsl.results.evaluation import Baseline, Evaluation, UnseenError
from csdsl.results.fusion import BayesEstimate, FusionRecord, GaussianEstimate
from csdsl.results.plan import PlanRecord, Probe, Remaining, Setting, SweepPointRecord, SweepRecord
from csdsl.results.record import Record, SavableRecord
from csdsl.results.replay import Replay, ReplayedDay

__all__ = [
    "Baseline",
    "BayesEstimate",
    "Benefit",
    "BudgetUse",
    "CampaignDay",
    "CampaignStatus",
    "Certificate",
    "Check",
    "CommittedProbe",
    "CrossValidation",
    "DataHealth",
    "Estimate",
    "Evaluation",
    "ForgottenOwner",
    "FusionRecord",
    "GaussianEstimate",
    "Guarantee",
    "OwnerAccount",
    "PlanRecord",
    "PoolSummary",
    "Probe",
    "ProbeName",
    "Record",
    "RecordedAnswers",
    "Remaining",
    "Replay",
    "ReplayedDay",
    "Samples",
    "SavableRecord",
    "Setting",
    "SlotProbes",
    "Step",
    "Submodularity",
    "SweepPointRecord",
    "SweepRecord",
    "UnseenError",
    "Weakness",
    "Witness",
]
