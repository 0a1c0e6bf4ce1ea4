"""What tuning does to a forest on the published design, with 40 covariates of noise added."""

import numpy as np

import simstudy

REPLICATES = 10
GRID = {"min_samples_split": [10, 30, 90]}
MODELS = {
    "Not tuned": {},
    "Node size, by the C-index": {"tune": GRID, "tune_by": "c_index"},
    "Node size, by the integrated Brier score": {"tune": GRID},
    '`tune = "auto"`': {"tune": "auto"},
}
MEASURES = ("c_index", "calibration_slope", "risk_error")


def main(replicates: int = REPLICATES, jobs: int | None = None) -> None:
    published = simstudy.load_study("nonlinearity").source
    study = simstudy.Study(
        published.replace(nonlinearity=0.3, noise=40),
        {f"forest{at}": {"kind": "forest", **each} for at, each in enumerate(MODELS.values())},
        evaluate={"horizons": [3], "measures": MEASURES[1:]},
        replicates=replicates,
    )
    results = simstudy.run(study, jobs=jobs, progress=False).squeeze("horizon")
    print("| Forest | C-index | Calibration slope | Error in risk |")
    print("|---|--:|--:|--:|")
    for position, label in enumerate(MODELS):
        values = [results[name].isel(model=position).to_numpy() for name in MEASURES]
        cells = [
            f"{each.mean():.3f} ({each.std(ddof=1) / np.sqrt(replicates):.3f})" for each in values
        ]
        print(f"| {label} | {' | '.join(cells)} |")
