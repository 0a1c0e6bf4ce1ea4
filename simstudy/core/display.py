"""The short summary that an object shows at the prompt and in a notebook."""

from html import escape
from typing import NamedTuple


class Summary(NamedTuple):
    title: str
    lines: list[str]

    def text(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines)])

    def html(self) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in self.lines)
        return f"<p><strong>{escape(self.title)}</strong></p><ul>{items}</ul>"


class Summarised:
    """A mixin, to be listed before any base that has a `__repr__`."""

    def _summarise(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._summarise().text()

    def _repr_html_(self) -> str:
        return self._summarise().html()
