"""How a result shows itself, at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from html import escape

import pandas as pd

_MOST_ROWS = 20


class Shown(ABC):
    @abstractmethod
    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        """A title and further lines of text, and the main table."""

    def __repr__(self) -> str:
        lines, table = self._shown()
        body = [] if table.empty else [table.to_string(max_rows=_MOST_ROWS, max_colwidth=40, float_format=_short)]
        return "\n".join([*lines, *body])

    def _repr_html_(self) -> str:
        (title, *lines), table = self._shown()
        text = "".join(f"<p>{escape(line)}</p>" for line in lines)
        body = "" if table.empty else table.to_html(max_rows=_MOST_ROWS, float_format=_short)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{text}{body}</div>'


def _short(number: float) -> str:
    return f"{number:.3g}"
