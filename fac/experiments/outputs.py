"""The files that results are written to."""

from dataclasses import replace
from pathlib import Path
from textwrap import fill

from fac.core.errors import FacError
from fac.core.files import replacing, write_csv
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
_CAPTION_WIDTH = 120  # characters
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
    """The same results, with the files that they are in now."""
    if out is None:
        return results
    folder = Path(out)
    for name, records in [("results.csv", tables.summary_records), ("trials.csv", tables.trial_records)]:
        write_csv(folder / name, (map(tables.plain, row) for row in records(results)))
    for name, text in [("results.md", tables.markdown), ("results.tex", tables.latex)]:
        with replacing(folder / name) as temporary:
            temporary.write_text(text(results), "utf-8")
    names = ["results.csv", "trials.csv", "results.md", "results.tex", "results.json"]
    for curve in _PLOTS:
        paths = [folder / f"{curve}.{kind}" for kind in ("png", "pdf")]
        if any(curve in row.curves for row in results.rows):
            _plot(results, curve, paths)
            names += [path.name for path in paths]
        else:
            for stale in paths:
                stale.unlink(missing_ok=True)
    results = replace(results, files=[str(folder / name) for name in names])
    write_json(folder / "results.json", results)
    return results


def _plot(results: Results, curve: str, paths: list[Path]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure((6, 4))
    axes = figure.subplots()
    rows = [row for row in results.rows if curve in row.curves]
    first = 1 if curve == "pseudo_labels" else 0  # session 0 has real labels
    lines = []
    for number, row in enumerate(rows[:_MOST_LINES]):
        points = {session: spread for session, spread in enumerate(row.curves[curve]) if spread and session >= first}
        means = [spread.mean for spread in points.values()]
        deviations = [spread.deviation or 0 for spread in points.values()]
        style = "o-" if number < _COLOURS else "s--"
        lines.append(axes.errorbar(list(points), means, deviations, fmt=style, markersize=4, capsize=2)[0])
    axes.set(xlabel="Session", ylabel=_PLOTS[curve])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    title = f"The first {_MOST_LINES} of {len(rows)}" if len(rows) > _MOST_LINES else None
    names = [tables.marked_name(row).replace("$", r"\$") for row in rows[:_MOST_LINES]]
    axes.legend(lines, names, title=title, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, fontsize="small")
    words = fill(tables.caption(results), _CAPTION_WIDTH).replace("$", r"\$")
    figure.text(0, -0.02, words, verticalalignment="top", fontsize="x-small")
    for path in paths:
        with replacing(path) as temporary:
            figure.savefig(temporary, format=path.suffix[1:], dpi=150, bbox_inches="tight")
