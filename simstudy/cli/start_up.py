"""Keep the garbage collector from searching the libraries, which takes longer than most fits."""

import atexit
import gc
import sys

_NEW_OBJECTS = 20_000  # between collections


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
