"""Print on a terminal of any encoding."""

import codecs
import io
import sys

_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("–—−─", "-") | {"×": "x", "²": "2", "’": "'", "≤": "<=", "≥": ">=", "±": "+-"}
)


def tolerate_any_encoding() -> None:
    """From now on, a character that the terminal lacks is printed in a plain form, or escaped."""
    codecs.register_error("simstudy", _plain_form)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="simstudy")


def _plain_form(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_PLAIN_FORMS)
    return lacking.encode("ascii", "backslashreplace").decode(), error.end
