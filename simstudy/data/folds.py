"""Deal patients into folds."""

import numpy as np
from numpy.typing import NDArray


def shuffled_patients(
    event: NDArray, generator: np.random.Generator, patients: NDArray | None
) -> tuple[NDArray, NDArray]:
    """Each row's patient's place in a random order that puts those with an event first.

    Also, for each place, whether that patient had an event.
    """
    patient = (
        np.arange(len(event)) if patients is None else np.unique(patients, return_inverse=True)[1]
    )
    had_event = np.bincount(patient, event) > 0
    order = np.argsort(generator.random(len(had_event)) - had_event)
    return np.argsort(order)[patient], had_event[order]


def assign_folds(
    event: NDArray, folds: int, generator: np.random.Generator, patients: NDArray | None = None
) -> NDArray:
    """Each row's fold. Events are spread evenly, and the rows of a patient stay together."""
    return shuffled_patients(event, generator, patients)[0] % folds
