"""Results as text: one table for people, in the terminal, Markdown or LaTeX, and flat ones for programs."""

import re
from collections.abc import Iterator, Sequence

from fac.evaluation.figures import READS_EARLIER_FEATURES
from fac.experiments.results import Results, Spread, VariantRow, title_of

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"†": r"$^\dagger$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}
_NAMED_IN_A_NOTE = 3  # rows; the others are counted


def cells(results: Results) -> list[list[str]]:
    """The header, then each row. A published figure stands to the right of ours."""
    compared = [figure for figure in results.columns if any(figure in row.published for row in results.rows)]
    header = [""]
    for figure in results.columns:
        header.append(title_of(figure))
        if figure in compared:
            header.append("Paper")
    table = [header]
    for row in results.rows:
        has_failed = bool(row.trials) and not row.figures
        line = [marked_name(row)]
        for figure in results.columns:
            line.append("failed" if has_failed else _text(row.figures.get(figure)))
            if figure in compared:
                line.append(f"{row.published[figure]:.1f}" if figure in row.published else "-")
        table.append(line)
    return table


def marked_name(row: VariantRow) -> str:
    return f"{row.name} †" if READS_EARLIER_FEATURES in row.notes else row.name


def caption(results: Results) -> str:
    """The title, and whatever keeps its figures from being compared as equals."""
    sentences = [results.title]
    if any(row.published for row in results.rows):
        sentences.append("Figures under Paper are as published, and the others were measured here")
    by_told: dict[str, list[str]] = {}
    for row in results.rows:
        if row.figures:
            by_told.setdefault(" and ".join(row.told) or "nothing", []).append(row.name)
    if len(by_told) > 1:
        sentences += [f"Told {told}: {'; '.join(names)}" for told, names in _with_the_most_unlisted(by_told)]
    return ". ".join(sentences)


def _with_the_most_unlisted(groups: dict[str, list[str]]) -> list[tuple[str, list[str]]]:
    *smaller, (told, names) = sorted(groups.items(), key=lambda group: len(group[1]))
    return [*smaller, (told, names if len(names) <= _NAMED_IN_A_NOTE else ["the other rows"])]


def all_notes(results: Results) -> list[str]:
    """What rows have in common is said once."""
    names: dict[str, list[str]] = {}
    for row in results.rows:
        for note in row.notes:
            names.setdefault(note, []).append(row.name)
    marked = [f"† {READS_EARLIER_FEATURES}"] if names.pop(READS_EARLIER_FEATURES, None) else []
    return [*results.notes, *marked, *(f"{_some(rows)}: {note}" for note, rows in names.items())]


def markdown(results: Results) -> str:
    header, *rows = cells(results)
    alignments = ["---"] + ["---:"] * (len(header) - 1)
    lines = [_markdown_text(caption(results)), ""]
    lines += [f"| {' | '.join(map(_markdown_text, line))} |" for line in [header, alignments, *rows]]
    if notes := all_notes(results):
        lines.append("")
        lines += [f"- {_markdown_text(note)}" for note in notes]
    return "\n".join(lines) + "\n"


def latex(results: Results) -> str:
    """A tabular for the booktabs package. Its caption and notes are its last rows, so it fits into any float."""
    header, *rows = cells(results)
    alignments = "l" + "r" * (len(header) - 1)
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\toprule", _latex_line(header), r"\midrule"]
    lines += [_latex_line(row) for row in rows]
    lines.append(r"\bottomrule")
    for text in [caption(results), *all_notes(results)]:
        escaped = _on_one_line(text).translate(str.maketrans(_LATEX))
        lines.append(rf"\multicolumn{{{len(header)}}}{{p{{0.9\linewidth}}}}{{\footnotesize {escaped}}} \\")
    lines.append(r"\end{tabular}")
    return "\n".join(lines) + "\n"


def summary_records(results: Results) -> Iterator[Sequence[object]]:
    """The header, then a record for each variant."""
    options, figures = _option_and_figure_names(results.rows)
    published = list(dict.fromkeys(figure for row in results.rows for figure in row.published))
    spreads = [f"{figure}_{part}" for figure in figures for part in ("mean", "deviation")]
    yield [
        "name",
        *options,
        "seeds",
        "failed",
        *spreads,
        *(f"{figure}_published" for figure in published),
        "notes",
        "told",
    ]
    for row in results.rows:
        failed = sum(bool(trial.error) for trial in row.trials)
        values = [row.name, *map(row.options.get, options), len(row.trials), failed]
        for figure in figures:
            spread = row.figures.get(figure)
            values += [spread.mean, spread.deviation] if spread else [None, None]
        values += map(row.published.get, published)
        yield [*values, "; ".join(row.notes), "; ".join(row.told)]


def trial_records(results: Results) -> Iterator[Sequence[object]]:
    """The header, then a record for each seed of each variant."""
    options, figures = _option_and_figure_names(results.rows)
    yield ["name", *options, "seed", *figures, "error"]
    for row in results.rows:
        variant = [row.name, *map(row.options.get, options)]
        for trial in row.trials:
            yield [*variant, trial.seed, *map(trial.figures.get, figures), trial.error]


def plain(value: object) -> str:
    """As a sweep's file has it."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _option_and_figure_names(rows: Sequence[VariantRow]) -> tuple[list[str], list[str]]:
    options = dict.fromkeys(name for row in rows for name, value in row.options.items() if value is not None)
    figures = dict.fromkeys(name for row in rows for name in row.figures)
    return list(options), list(figures)


def _text(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    mean = f"{spread.mean:z.1f}"
    return mean if spread.deviation is None else f"{mean} ± {spread.deviation:.1f}"


def _some(names: Sequence[str]) -> str:
    named = "; ".join(names[:_NAMED_IN_A_NOTE])
    others = len(names) - _NAMED_IN_A_NOTE
    return f"{named} and {others} more" if others > 0 else named


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", _on_one_line(text))


def _latex_line(line: Sequence[str]) -> str:
    escapes = str.maketrans(_LATEX)
    return " & ".join(cell.translate(escapes) for cell in line) + r" \\"
