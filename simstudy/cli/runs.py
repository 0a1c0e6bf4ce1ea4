"""Commands that run studies and look at runs."""

from simstudy.cli.options import Folder, Jobs, Out, Replicates, StudyName, out_folder


def reproduce(out: Out = None, replicates: Replicates = None, jobs: Jobs = None) -> None:
    """Run the published Cox-versus-forest experiments."""
    from simstudy import api
    from simstudy.runner.local import Local
    from simstudy.runner.progress import Progress

    folder = out_folder(out, "reproduction")
    api.reproduce(folder, replicates, Local(jobs), Progress())
    report(folder)


def run(
    study: StudyName, out: Out = None, replicates: Replicates = None, jobs: Jobs = None
) -> None:
    """Run a study, or resume it, and write its report."""
    from simstudy import api
    from simstudy.cli.printing import show_headlines
    from simstudy.runner.directory import RunDirectory
    from simstudy.runner.local import Local
    from simstudy.runner.progress import Progress
    from simstudy.runner.runner import Runner

    folder = out_folder(out, study)
    results = Runner(RunDirectory(folder), Local(jobs), Progress()).run(
        api.prepared(study, replicates)
    )
    show_headlines(api.publish(folder, results), folder)


def status(folder: Folder) -> None:
    """Show how far a run has come."""
    from simstudy import api
    from simstudy.cli.printing import show
    from simstudy.report.status import status_blocks

    for directory in api.runs_in(folder):
        for block in status_blocks(directory):
            show(block)


def report(folder: Folder) -> None:
    """Assemble results.nc and the report from what is stored."""
    from simstudy import api
    from simstudy.cli.printing import show_headlines

    show_headlines(api.report(folder), folder)
