"""Settings of the whole process that shorten a command. A library could not make them."""

import atexit
import gc
import os
import sys

_NEW_OBJECTS = 20_000  # between collections


def start_no_blas_threads() -> None:
    """Every fit uses one thread, and OpenBLAS's others would spin on the cores of the workers."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def spare_imports() -> None:
    """Importing makes many objects and no garbage, so the next collection is passed over."""
    modules = 0

    def before_collecting(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) > modules:
            modules = len(sys.modules)
            gc.freeze()

    gc.set_threshold(_NEW_OBJECTS)
    gc.callbacks.append(before_collecting)
    atexit.register(gc.freeze)
