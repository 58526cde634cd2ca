"""Results as text: one table for people, in the terminal, Markdown or LaTeX, and flat ones for programs."""

import re
from collections.abc import Iterator, Sequence

from fac.experiments.results import Results, Spread, VariantRow, title_of

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def cells(results: Results) -> list[list[str]]:
    """The header, then each row. A published figure stands to the right of ours."""
    compared = [figure for figure in results.columns if any(figure in row.published for row in results.rows)]
    table = [
        ["", *(text for figure in results.columns for text in [title_of(figure), *["Paper"] * (figure in compared)])]
    ]
    for row in results.rows:
        table.append([row.name])
        for figure in results.columns:
            table[-1].append(_text(row.figures.get(figure)) if row.figures or not row.trials else "failed")
            if figure in compared:
                table[-1].append(f"{row.published[figure]:.1f}" if figure in row.published else "-")
    return table


def all_notes(results: Results) -> list[str]:
    """What rows have in common is said once."""
    names: dict[str, list[str]] = {}
    for row in results.rows:
        for note in row.notes:
            names.setdefault(note, []).append(row.name)
    return [*results.notes, *(f"{_some(rows)}: {note}" for note, rows in names.items())]


def markdown(results: Results) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))

    header, *rows = ([escaped(cell) for cell in line] for line in cells(results))
    lines = [f"| {' | '.join(line)} |" for line in [header, ["---", *["---:"] * len(header[1:])], *rows]]
    notes = [f"- {escaped(note)}" for note in all_notes(results)]
    return "\n".join([escaped(results.title), "", *lines, *[""] * bool(notes), *notes, ""])


def latex(results: Results) -> str:
    """A tabular for the booktabs package."""
    table = cells(results)
    header, *rows = (" & ".join(cell.translate(str.maketrans(_LATEX)) for cell in line) + r" \\" for line in table)
    comments = [f"% {' '.join(text.split())}" for text in [results.title, *all_notes(results)]]
    begin = rf"\begin{{tabular}}{{l{'r' * len(table[0][1:])}}}"
    return "\n".join([*comments, begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def summary_records(results: Results) -> Iterator[list[str]]:
    options, figures = _names(results.rows)
    published = list(dict.fromkeys(figure for row in results.rows for figure in row.published))
    spreads = [f"{figure}_{part}" for figure in figures for part in ("mean", "deviation")]
    yield ["name", *options, "seeds", "failed", *spreads, *(f"{figure}_published" for figure in published), "notes"]
    for row in results.rows:
        own = [getattr(row.figures.get(figure), part, None) for figure in figures for part in ("mean", "deviation")]
        counts = len(row.trials), sum(bool(trial.error) for trial in row.trials)
        values = [row.name, *map(row.options.get, options), *counts, *own, *map(row.published.get, published)]
        yield [*map(plain, values), "; ".join(row.notes)]


def trial_records(results: Results) -> Iterator[list[str]]:
    options, figures = _names(results.rows)
    yield ["name", *options, "seed", *figures, "error"]
    for row in results.rows:
        for trial in row.trials:
            values = [
                row.name,
                *map(row.options.get, options),
                trial.seed,
                *map(trial.figures.get, figures),
                trial.error,
            ]
            yield list(map(plain, values))


def plain(value: object) -> str:
    """As a sweep's file has it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _names(rows: Sequence[VariantRow]) -> tuple[list[str], list[str]]:
    options = dict.fromkeys(name for row in rows for name, value in row.options.items() if value is not None)
    return list(options), list(dict.fromkeys(name for row in rows for name in row.figures))


def _text(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    return f"{spread.mean:z.1f}" + ("" if spread.deviation is None else f" ± {spread.deviation:.1f}")


def _some(names: Sequence[str]) -> str:
    return "; ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
