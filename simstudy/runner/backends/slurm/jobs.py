"""What the scratch folder and the queue say about a run's jobs."""

from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.runner.backends.slurm import queue
from simstudy.runner.store.directory import RunDirectory


def live_tasks(directory: RunDirectory, tag: str = "") -> list[queue.Queued]:
    """The directory's tasks that are still queued or running."""
    return queue.queued({path.read_text() for path in directory.scratch.glob(f"{tag}*/job")})


def unfinished_logs(folder: Path) -> list[Path]:
    """The logs of tasks that have not reported success."""
    logs = sorted(folder.glob("**/*_log.out"), key=lambda path: path.stat().st_mtime, reverse=True)
    return [
        path
        for path in logs
        if "Job completed successfully" not in path.read_text(errors="replace")
    ]


def raise_if_refused(folder: Path) -> None:
    for log in unfinished_logs(folder):
        for line in log.read_text(errors="replace").splitlines():
            if line.startswith("simstudy.core.errors.InputError: "):
                raise InputError(f"{line.partition(': ')[2]} See {log}")
