"""A result's flat table, as a data frame and as Jupyter shows it."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from fac.core.extras import require

ROWS_SHOWN = 30


def data_frame(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Any:
    require("pandas", "pandas", "a data frame")
    import pandas

    return pandas.DataFrame(list(rows), columns=list(header))


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]], notes: Sequence[str] = ()) -> str:
    lines = [f"<caption>{_text(caption)}</caption>", _line("th", header), *(_line("td", row) for row in rows)]
    below = "".join(f"<li>{_text(note)}</li>" for note in notes)
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{"".join(lines)}</table><ul>{below}</ul></div>'


def _line(tag: str, cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"


def _text(value: object) -> str:
    text = "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
    return escape(text.encode(errors="replace").decode())
