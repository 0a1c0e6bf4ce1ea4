"""A child process for calls that may hang, crash or exhaust memory. It is kept until one does."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle

_START_LIMIT = 600  # seconds for imports
_of_this_thread = threading.local()


class Lost(Exception):
    """The child process died, or was stopped at its time limit."""


def call(
    prepare: Callable[..., Callable[[], Any]],
    *arguments: Any,
    seconds: float | None = None,
    gigabytes: float | None = None,
) -> Any:
    """Compute ``prepare(*arguments)()`` in the child. The limits apply to the second call."""
    child = getattr(_of_this_thread, "child", None)
    if child is None or child.poll() is not None:
        child = _of_this_thread.child = _start()
    try:
        with suppress(BrokenPipeError):
            child.stdin.write(pickle.dumps(cloudpickle.dumps((prepare, arguments, gigabytes))))  # type: ignore[union-attr]
            child.stdin.flush()  # type: ignore[union-attr]
        _receive(child, _START_LIMIT)
        return _receive(child, seconds)
    except BaseException:
        _kill(child)
        raise


def _start() -> subprocess.Popen:
    code = (
        f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as child; "
        f"child._serve({os.getpid()})"
    )
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code],
        **pipes,
        env=os.environ | threads,
        process_group=0 if os.name == "posix" else None,
    )


def _receive(child: Any, seconds: float | None) -> Any:
    timer, start = threading.Timer(seconds or 0, _kill, [child]), time.monotonic()
    if seconds:
        timer.start()
    try:
        failed, value = pickle.load(child.stdout)
    except (EOFError, pickle.UnpicklingError):
        late = seconds and time.monotonic() - start >= seconds
        raise Lost(
            f"stopped at the time limit of {seconds:g} s" if late else _how_it_ended(child)
        ) from None
    finally:
        timer.cancel()
    if failed:
        raise value
    return value


def _how_it_ended(child: subprocess.Popen) -> str:
    with suppress(subprocess.TimeoutExpired):
        if (code := child.wait(5)) >= 0:
            return f"the process exited with code {code}"
        hint = ", perhaps for lack of memory" * (code == -9)
        return f"the process died of signal {-code}{hint}"
    return "the process stopped answering"


def _kill(child: subprocess.Popen) -> None:
    if child.returncode is None:
        with suppress(AttributeError, OSError):  # with any processes that the call started
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


def serve_parent(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and do not outlive a parent that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.name == "nt" or os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _serve(parent: int) -> None:
    serve_parent(parent)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a model prints is progress, and no part of the results
    with suppress(OSError):  # if memory runs out, Linux should choose this process
        Path("/proc/self/oom_score_adj").write_text("1000")

    def answer(failed: bool, value: Any) -> None:
        answers.write(cloudpickle.dumps((failed, value)))
        answers.flush()

    with suppress(EOFError):
        while request := pickle.load(requests):
            try:
                prepare, arguments, gigabytes = pickle.loads(request)
                compute = prepare(*arguments)
                answer(False, None)
                answer(False, _within_memory(compute, gigabytes) if gigabytes else compute())
            except Exception as error:
                answer(True, error)


def _within_memory(compute: Callable[[], Any], gigabytes: float) -> Any:
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (int(gigabytes * 2**30), before[1]))
    try:
        return compute()
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
