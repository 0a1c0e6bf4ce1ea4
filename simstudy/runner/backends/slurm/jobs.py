"""What the scratch folder and the queue say about a run's jobs."""

from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.runner.backends.slurm import queue
from simstudy.runner.store.directory import RunDirectory

JOB_FILE = "job"  # in a job's folder: its number
STOPPED = "Stopped with"  # begins the line with which a task explains an orderly early end
_SUCCESS = "Job completed successfully"  # submitit logs this when a task's function returns
_REFUSAL = "simstudy.core.errors.InputError: "


def live_tasks(directory: RunDirectory, tag: str = "") -> list[queue.Queued]:
    """The directory's tasks that are still queued or running."""
    files = directory.scratch.glob(f"{tag}*/{JOB_FILE}")
    return queue.queued({path.read_text() for path in files})


def unfinished_logs(folder: Path) -> list[Path]:
    """The logs of tasks that have not reported success, the latest first."""
    logs = sorted(folder.glob("**/*_log.out"), key=lambda path: path.stat().st_mtime, reverse=True)
    return [log for log in logs if _SUCCESS not in log.read_text(errors="replace")]


def reason_for_stopping(log: Path) -> str | None:
    """Why the task stopped early, if it did so in good order."""
    return _last_line(log, STOPPED)


def raise_if_refused(logs: list[Path]) -> None:
    for log in logs:
        if line := _last_line(log, _REFUSAL):
            raise InputError(f"{line.removeprefix(_REFUSAL)} See {log}")


def _last_line(log: Path, beginning: str) -> str | None:
    lines = log.read_text(errors="replace").splitlines()
    return next((line for line in reversed(lines) if line.startswith(beginning)), None)
