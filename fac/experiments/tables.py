"""Results as text: one table for people, in the terminal, Markdown or LaTeX, and flat ones for programs."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from tabulate import LATEX_ESCAPE_RULES, tabulate

from fac.evaluation.figures import READS_EARLIER_FEATURES
from fac.experiments.captions import join_names, name_rows
from fac.experiments.rows import EVERY_LABEL, VariantRow, find_title

# At the start of a row, LaTeX would read [ and * as options of the line break before it.
_LATEX = LATEX_ESCAPE_RULES | {"±": r"$\pm$", "†": r"$^\dagger$", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


@dataclass(frozen=True)
class ResultTable:
    title: str
    caption: str  # the title, and what was measured
    columns: list[str]  # the figures that its tables show
    rows: list[VariantRow]  # those of one name, on different data sets, are one line of a table
    notes: list[str]

    @property
    def data_sets(self) -> list[str]:
        """Their names. A sweep that names none has a single one, with an empty name."""
        return list(dict.fromkeys(row.data for row in self.rows))


class _TableColumn(NamedTuple):
    data: str
    figure: str
    is_published: bool

    @property
    def title(self) -> str:
        return "Paper" if self.is_published else find_title(self.figure)


def cells(table: ResultTable, escape: Callable[[str], str] = str, bold: str = "%s") -> list[list[str]]:
    """List the header, and then a line for each name. ``bold`` is the format of a best mean."""
    columns = _list_columns(table)
    lines = [["", *(escape(f"{column.data} {column.title}".strip()) for column in columns)]]
    for name, row_on in index_rows(table).items():
        figures = [_format_cell(row_on.get(column.data), column, escape, bold) for column in columns]
        lines.append([escape(name), *figures])
    return lines


def index_rows(table: ResultTable) -> dict[str, dict[str, VariantRow]]:
    """Index the rows by the name that is shown, and then by data set."""
    marked = {row.name for row in table.rows if READS_EARLIER_FEATURES in row.notes}
    rows: dict[str, dict[str, VariantRow]] = {}
    for row in table.rows:
        rows.setdefault(f"{row.name} †" if row.name in marked else row.name, {})[row.data] = row
    return rows


def list_notes(table: ResultTable) -> list[str]:
    """List the notes of the table and of its rows. One that several rows share comes once."""
    rows_with: dict[str, list[VariantRow]] = {}
    for row in table.rows:
        for note in row.notes:
            rows_with.setdefault(note, []).append(row)
    marked = [f"† {READS_EARLIER_FEATURES}"] if rows_with.pop(READS_EARLIER_FEATURES, None) else []
    of_rows = [f"{join_names(name_rows(rows, table.rows))}: {note}" for note, rows in rows_with.items()]
    return [*table.notes, *marked, *of_rows]


def format_markdown(table: ResultTable) -> str:
    header, *rows = cells(table, _escape_markdown, "**%s**")
    notes = "\n".join(f"- {_escape_markdown(note)}" for note in list_notes(table))
    blocks = [_escape_markdown(_explain_bold(table)), _tabulate(header, rows, "pipe"), notes]
    return "\n\n".join(filter(None, blocks)) + "\n"


def format_latex(table: ResultTable) -> str:
    """Write a tabular for the booktabs package. Its caption and notes are its last rows, so it fits into any float."""
    columns = _list_columns(table)
    _, *rows = cells(table, _escape_latex, r"\textbf{%s}")
    titles = ["", *(_escape_latex(column.title) for column in columns)]
    # tabulate's own booktabs format would escape the bold, and it cannot span columns.
    begin, header, body, end = _tabulate(titles, rows, "latex_raw").split("\n\\hline\n")
    span = rf"\multicolumn{{{len(titles)}}}{{p{{0.9\linewidth}}}}"
    notes = [
        rf"{span}{{\footnotesize {_escape_latex(text)}}} \\" for text in [_explain_bold(table), *list_notes(table)]
    ]
    lines = [begin, r"\toprule", *_span_data_sets(columns), header, r"\midrule", body, r"\bottomrule", *notes, end]
    return "\n".join(lines) + "\n"


def list_summaries(table: ResultTable) -> Iterator[Sequence[object]]:
    """Yield the header, and then a record for each variant on each data set."""
    options, figures = _list_names(table.rows)
    published = list(dict.fromkeys(figure for row in table.rows for figure in row.published))
    header = ["name", *options, "seeds", "failed"]
    header += [f"{figure}_{part}" for figure in figures for part in ("mean", "deviation")]
    header += [f"{figure}_published" for figure in published]
    yield [*header, "notes", "told", "data", "class_orders", "best", "measured_on"]
    for row in table.rows:
        seeds = len({trial.seed for trial in row.trials})
        orders = len({trial.class_order for trial in row.trials})
        failed = sum(bool(trial.error) for trial in row.trials)
        values = [row.name, *map(row.options.get, options), seeds, failed]
        for figure in figures:
            spread = row.figures.get(figure)
            values += [spread.mean, spread.deviation] if spread else [None, None]
        values += map(row.published.get, published)
        values += ["; ".join(row.notes), "; ".join(row.told)]
        yield [*values, row.data, orders, "; ".join(row.best), row.measured_on]


def list_trials(table: ResultTable) -> Iterator[Sequence[object]]:
    """Yield the header, and then a record for each trial."""
    options, figures = _list_names(table.rows)
    yield ["name", *options, "seed", *figures, "error", "data", "class_order"]
    for row in table.rows:
        variant = [row.name, *map(row.options.get, options)]
        for trial in row.trials:
            yield [*variant, trial.seed, *map(trial.figures.get, figures), trial.error, row.data, trial.class_order]


def format_value(value: object) -> str:
    """Spell a value as a sweep's file does."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _list_names(rows: Sequence[VariantRow]) -> tuple[list[str], list[str]]:
    options = dict.fromkeys(name for row in rows for name, value in row.options.items() if value is not None)
    figures = dict.fromkeys(name for row in rows for name in row.figures)
    return list(options), list(figures)


def _list_columns(table: ResultTable) -> list[_TableColumn]:
    """A published figure stands to the right of ours."""
    columns = []
    for data in table.data_sets:
        for figure in table.columns:
            columns.append(_TableColumn(data, figure, is_published=False))
            if any(figure in row.published for row in table.rows):
                columns.append(_TableColumn(data, figure, is_published=True))
    return columns


def _format_cell(row: VariantRow | None, column: _TableColumn, escape: Callable[[str], str], bold: str) -> str:
    if row is None:
        return "-"
    if column.is_published:
        return f"{row.published[column.figure]:.1f}" if column.figure in row.published else "-"
    if (spread := row.figures.get(column.figure)) is None:
        return "failed" if row.trials and not row.figures else "-"
    mean = f"{spread.mean:z.1f}"
    deviation = "" if spread.deviation is None else escape(f"± {spread.deviation:.1f}")
    return f"{bold % mean if column.figure in row.best else mean} {deviation}".strip()


def _explain_bold(table: ResultTable) -> str:
    if not any(figure in row.best for row in table.rows for figure in table.columns):
        return table.caption
    sentence = "Bold is the best measured mean of a column, among the rows that share their data and protocol"
    has_upper_bound = any(EVERY_LABEL in row.told for row in table.rows)
    return f"{table.caption} {sentence}{' and are not told every label' * has_upper_bound}."


def _tabulate(header: list[str], rows: list[list[str]], style: str) -> str:
    return tabulate(rows, header, style, disable_numparse=True, colalign=["left"] + ["right"] * (len(header) - 1))


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens, as in an option, would become a dash


def _span_data_sets(columns: Sequence[_TableColumn]) -> list[str]:
    """Write the line of the data sets' names, and a rule under each."""
    spans, rules, first = [""], [], 2
    for data, its_columns in groupby(columns, lambda column: column.data):
        width = len(list(its_columns))
        spans.append(rf"\multicolumn{{{width}}}{{c}}{{{_escape_latex(data)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(spans) + r" \\", " ".join(rules)] if columns[0].data else []
