"""The plan of a validation, as a whole command on two cores."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tools import SIMSTUDY, figure, run, show_header, show_row

MOST_SECONDS = 15
_TARGETS = """
[plan]
size_of = "validation"
[plan.targets]
c_index = { width = 0.1 }
auc = { width = 0.1 }
calibration_slope = { width = 0.3 }
observed_expected = { width = 0.2 }
net_benefit = { width = 0.06, risk_threshold = 0.2 }
"""
_SURVIVAL = """
[scenario]
covariates = 10
oracle_c = 0.72
event_risk = { risk = 0.3, by = 5 }
censoring = { accrual = 2, follow_up = 5, lost = { share = 0.1, by = 5 } }
"""
_PLANS = {
    "The true model, of survival": _SURVIVAL,
    "Cox, developed on 1,200 patients": _SURVIVAL + 'n_train = 1200\n[models]\ncox = "cox"',
    "The true model, with a prevalence of 5%": (
        '[scenario]\noutcome = "binary"\ncovariates = 10\noracle_c = 0.75\nprevalence = 0.05'
    ),
}


def validation_plans() -> None:
    """Seconds on the clock to plan five widths and three signals, with the report, on two cores."""
    show_header("Validation of", "Seconds", "CPU seconds", "Target", "Missed")
    for label, scenario in _PLANS.items():
        with TemporaryDirectory() as folder:
            study = Path(folder, "plan.toml")
            study.write_text(scenario + _TARGETS)
            usage = run(SIMSTUDY, "plan", study, "--jobs", "2", "--out", Path(folder, "out"))
        missed = "time" if usage.seconds > MOST_SECONDS else ""
        times = figure(usage.seconds), figure(usage.core_seconds)
        show_row(label, *times, f"{MOST_SECONDS} s", missed)
