"""A short copy of the figures' font, from which a PDF is quicker to make.

A PDF embeds the glyphs that it uses. Picking them from the 6,000 of DejaVu Sans takes longer than
drawing the figure, so a report picks out the usual ones once.
"""

import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text

from simstudy.plots.styles import FONT

_USUAL = frozenset(string.printable + "\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}≤≥±²")


@contextmanager
def short_font() -> Iterator[Path]:
    options = subset.Options(
        glyph_names=True, legacy_kern=True, name_IDs=["*"], notdef_outline=True
    )
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(_USUAL))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "short.ttf")
        with subset.load_font(findfont(FONT), options) as font:
            subsetter.subset(font)
            font.save(path)
        yield path


def set_in(font: Path, figure: Figure) -> None:
    """Any text that the short font cannot show keeps the full one."""
    for text in figure.findobj(Text):
        is_plain = text.get_fontweight() == text.get_fontstyle() == "normal"
        if is_plain and _USUAL.issuperset(text.get_text()):
            text.get_fontproperties().set_file(font)
