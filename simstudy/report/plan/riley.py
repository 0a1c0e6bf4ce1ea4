"""What `riley` prints."""

from simstudy.core import wording
from simstudy.planning.riley import Riley
from simstudy.report.document import Block, Table


def riley_blocks(riley: Riley) -> list[Block]:
    names = (
        "1. Small overfitting (the shrinkage asked for)",
        "2. Optimism in Nagelkerke's R² of at most 0.05",
        "3. The overall risk within 0.05",
    )
    return [
        f"Riley's criteria need {riley.n:,} patients, with {riley.events:,.0f} events: "
        f"{riley.events_per_parameter:.1f} for each parameter.",
        Table(
            "The criteria",
            ["Criterion", "Patients"],
            [[name, f"{size:,}"] for name, size in zip(names, riley.criteria, strict=False)],
        ),
        f"\nCox-Snell R² is {riley.r2:.4f}, of at most {riley.max_r2:.4f}. At this size, the "
        f"overall risk of {riley.risk:.3f} has a 95% interval of "
        f"{wording.interval(*riley.risk_interval)}.",
    ]
