"""What a record holds. The store reads this with no study at hand."""

from typing import NamedTuple


class Variable(NamedTuple):
    """One variable of the results. `dims` follow the swept fields, `model` and `replicate`."""

    name: str
    label: str
    dims: tuple[str, ...] = ()
    ideal: float | None = None  # the model nearer to this is the better; ±inf for highest or lowest


OF_THE_DATA = (Variable("train_rows", "Training rows"), Variable("train_events", "Training events"))
