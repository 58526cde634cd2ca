"""The files that results are written to."""

import json
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import Path
from textwrap import fill

from fac.core.errors import FacError
from fac.core.files import atomic_write, write_csv
from fac.core.types import StrPath
from fac.exchange.destinations import check_outside_stores
from fac.experiments import tables
from fac.experiments.results import Results
from fac.store.codecs import write_json

_PLOTS = {
    "accuracy": "Accuracy on the classes so far (%)",
    "pseudo_labels": "Accuracy of the session's pseudo-labels (%)",
    "kmeans": "k-means accuracy on all classes (%)",
    "linear": "Linear-probe accuracy on all classes (%)",
}
_CHARACTERS_AN_INCH = 20  # of the caption
_MOST_PANELS_ACROSS = 3
_COLOURS = 10  # in Matplotlib's default cycle
_MOST_LINES = 2 * _COLOURS  # each colour in two styles


def check_folder(out: StrPath | None) -> None:
    if out is None:
        return
    check_outside_stores(Path(out, "results.json"))
    for path in (Path(out), *Path(out).parents):
        if path.is_file():
            raise FacError(f"{path} is a file; give --out a folder")


def write_outputs(results: Results, out: StrPath | None) -> Results:
    """Write the tables and plots, and return the results with the list of those files."""
    if out is None:
        return results
    folder = Path(out)
    earlier = _list_earlier_files(folder)
    for name, records in [("results.csv", tables.list_summaries), ("trials.csv", tables.list_trials)]:
        write_csv(folder / name, (map(tables.format_value, row) for row in records(results)))
    for name, text in [("results.md", tables.format_markdown), ("results.tex", tables.format_latex)]:
        with atomic_write(folder / name) as temporary:
            temporary.write_text(text(results), "utf-8")
    names = ["results.csv", "trials.csv", "results.md", "results.tex", "results.json"]
    for curve in _PLOTS:
        paths = [folder / f"{curve}.{kind}" for kind in ("png", "pdf")]
        if any(curve in row.curves for row in results.rows):
            _plot(results, curve, paths)
            names += [path.name for path in paths]
        else:
            for stale in paths:
                if stale.name in earlier:  # any other file of that name is the user's
                    stale.unlink(missing_ok=True)
    results = replace(results, files=[str(folder / name) for name in names])
    write_json(folder / "results.json", results)
    return results


def _list_earlier_files(folder: Path) -> list[str]:
    """List the names of the files that the last sweep wrote into the folder."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [Path(file).name for file in json.loads((folder / "results.json").read_bytes())["files"]]
    return []


def _plot(results: Results, curve: str, paths: list[Path]) -> None:
    """Draw a panel for each data set. A name has the same colour in all."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    by_name = tables.index_rows(results).items()
    named_rows = [(name, row) for name, row_on in by_name for row in row_on.values() if curve in row.curves]
    names = list(dict.fromkeys(name for name, _ in named_rows))
    data_sets = [data for data in results.data_sets if any(row.data == data for _, row in named_rows)]
    across = min(len(data_sets), _MOST_PANELS_ACROSS)
    down = ceil(len(data_sets) / across)
    figure = Figure((2 + 4 * across, 4 * down), layout="constrained")
    panels = {data: figure.add_subplot(down, across, place) for place, data in enumerate(data_sets, 1)}
    for data, axes in panels.items():
        axes.set(title=_escape_dollars(data), xlabel="Session", ylabel=_PLOTS[curve])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)

    first = 1 if curve == "pseudo_labels" else 0  # session 0 has real labels
    lines = {}
    for name, row in named_rows:
        if (number := names.index(name)) >= _MOST_LINES:
            break
        points = {session: spread for session, spread in enumerate(row.curves[curve]) if spread and session >= first}
        means = [spread.mean for spread in points.values()]
        deviations = [spread.deviation or 0 for spread in points.values()]
        style = f"C{number % _COLOURS}{'o-' if number < _COLOURS else 's--'}"
        drawn = panels[row.data].errorbar(list(points), means, deviations, fmt=style, markersize=4, capsize=2)
        lines[_escape_dollars(name)] = drawn[0]
    title = f"The first {_MOST_LINES} of {len(names)}" if len(names) > _MOST_LINES else None
    figure.legend(
        lines.values(), lines, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    words = fill(results.caption, round(_CHARACTERS_AN_INCH * figure.get_figwidth()))
    figure.text(0, -0.02, _escape_dollars(words), verticalalignment="top", fontsize="x-small")
    for path in paths:
        with atomic_write(path) as temporary:
            figure.savefig(temporary, format=path.suffix[1:], dpi=150, bbox_inches="tight")


def _escape_dollars(words: str) -> str:
    return words.replace("$", r"\$")
