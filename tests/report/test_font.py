"""A report's PDF is set in a short copy of the font, and must look no different."""

import numpy as np

from simstudy.plots.canvas import PaperFigure
from simstudy.plots.styles import house_style
from simstudy.report.font import set_in, short_font


def pixels(figure):
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def test_the_short_font_draws_the_same_and_leaves_other_text_alone():
    with house_style(), short_font() as font:
        figure = PaperFigure(3, 1, layout=None)
        usual = figure.text(0, 0.1, "AVERAGE Tax, \N{MINUS SIGN}0.25 $5 <b>")
        greek = figure.text(0, 0.4, "βeta")
        bold = figure.text(0, 0.7, "Cox", weight="bold")
        before = pixels(figure)
        set_in(font, figure)
        files = [text.get_fontproperties().get_file() for text in (usual, greek, bold)]
        assert files == [str(font), None, None]
        assert np.array_equal(pixels(figure), before)
    assert not font.exists()


def test_a_figure_that_a_user_saves_has_no_type_3_font(tmp_path):
    figure = PaperFigure(3, 1)
    figure.text(0, 0, "Cox")
    figure.savefig(tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"/CIDFontType2" in content
    assert b"/Type3" not in content
