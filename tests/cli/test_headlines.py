"""What the terminal shows of a report."""

from pathlib import Path

from simstudy.cli.printing import show_headlines
from simstudy.report.document import Document, Opening


def test_it_says_what_was_compared_before_what_won(capsys):
    opening = Opening("We compared [b]A[/b] and B.", ["B wins."], [])
    show_headlines(Document("Which?", opening.lead, opening.sections()), Path("out"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:5] == ["Which?", "We compared [b]A[/b] and B.", "", "Findings", "- B wins."]
