"""Running every variant of a grid over its seeds, and ranking the results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from statistics import fmean

from fac.compute.job_array import ArrayJob
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import StrPath
from fac.experiments.captions import write_caption
from fac.experiments.grid import DataSource, PlannedRow, SweepFile, Variant, expand_grids, read_sweep
from fac.experiments.outputs import check_folder, write_outputs
from fac.experiments.results import Results
from fac.experiments.rows import VariantRow, find_title, mark_best, measure_cost
from fac.experiments.runner import TrialRunner
from fac.experiments.tables import format_value
from fac.project.plugins import load_plugins
from fac.sources.protocols import SplitProtocol
from fac.store.root import DEFAULT_STORE, Store

_ACCURACY_COLUMNS = ("last", "old", "new")
_OTHER_COLUMNS = ("forgetting", "count_error", "pseudo_labels")  # where a single data set leaves room for them
_PROBE_COLUMNS = ("kmeans_change", "linear_change")
_UNRANKED = "none"


def sweep(
    file: StrPath | Mapping[str, object],
    *,
    out: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    fresh: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Results:
    """Run the grids of a TOML file, or of a dict like one, on the store's features, and rank the results.

    The file may name several data sets, each in its own store or space; there is then a row for each variant on each.
    Trials that any sweep has finished are not run again, unless ``fresh``. The store's runs are left
    as they are. With ``out``, tables and plots are written to that folder. Trials run on the workers
    of a Dask ``scheduler``, if one is given. With ``shard="I/N"`` only that share of them is run and
    saved, and there are no rows: a later call without it gathers them.
    """
    source = file if isinstance(file, Mapping) else Path(file)
    spec = read_sweep(source)
    share = ArrayJob.parse(shard, scheduler)
    columns = _choose_columns(spec)
    check_folder(out)
    folder = source.parent if isinstance(source, Path) else Path()
    load_plugins(folder / plugin for plugin in spec.plugins)
    planned = _plan_rows(spec, folder, store)

    runner = TrialRunner(jobs=jobs, scheduler=scheduler, device=device, fresh=fresh, progress=progress)
    rows, work = runner.run(planned, spec.matching, probe=spec.probe, shard=share)
    if share:
        notes = [f"a trial failed: {trial.error}" for row in rows for trial in row.trials if trial.error]
        notes.append(f"shard {share} is done; once all are, run the same command without --shard for the table")
        return Results("", "", columns, [], list(dict.fromkeys(notes)), work)

    rows = _rank(mark_best(rows), spec)
    title = spec.title or _choose_title(spec)
    results = Results(title, write_caption(title, rows), columns, rows, runner.describe_leakage(planned), work)
    return write_outputs(results, out)


def _choose_columns(spec: SweepFile) -> list[str]:
    defaults = _ACCURACY_COLUMNS + _OTHER_COLUMNS * (len(spec.data) < 2) + _PROBE_COLUMNS * spec.probe
    ranking = [] if spec.rank_by == _UNRANKED else [spec.rank_by]
    columns = list(dict.fromkeys([*ranking, *(spec.columns or defaults)]))
    for figure in columns:
        find_title(figure)  # which refuses an unknown one
        if figure in _PROBE_COLUMNS and not spec.probe:
            raise FacError(f"the figure {figure} needs probe = true")
    return columns


def _plan_rows(spec: SweepFile, folder: Path, store: StrPath) -> list[PlannedRow]:
    sources = spec.data or {"": DataSource()}
    stores = {}
    for data, source in sources.items():
        stores[data] = Store(folder / Path(source.store).expanduser() if source.store else store)
        if source.protocol is not None:
            SplitProtocol.parse(source.protocol)  # to refuse a bad one before any trial runs
    points = expand_grids(spec, stores)
    rows = []
    for name, point in zip(_name_points(points), points, strict=True):
        source = sources[point.data]
        space, protocol = point.variant.space or source.space, point.variant.protocol or source.protocol
        variant = replace(point.variant, space=space, protocol=protocol)
        rows.append(replace(point, name=name, variant=variant, description=source.description))
    for (name, _), uses in Counter((row.name, row.data) for row in rows).items():
        if uses > 1:
            raise FacError(f"two rows would be called {name!r}; give one of their grids another name")
    return rows


def _name_points(points: Sequence[PlannedRow]) -> list[str]:
    """Give each row its grid's name or else its method's, followed by whatever sets it apart from its namesakes.

    A named row may have other settings on each data set.
    """
    groups = [(point.name, point.data) if point.name else None for point in points]
    values = [point.variant.axes() for point in points]
    first_of: dict[object, dict[str, object]] = {}
    varying: dict[object, set[str]] = {}
    for group, axes in zip(groups, values, strict=True):
        first = first_of.setdefault(group, axes)
        varying.setdefault(group, set()).update(axis for axis in axes | first if axes.get(axis) != first.get(axis))
    names = []
    for point, group, axes in zip(points, groups, values, strict=True):
        implied = Variant(method="" if point.name else point.variant.method).axes()
        shown = [axis for axis, value in axes.items() if axis in varying[group] and value is not implied.get(axis)]
        differences = [f"{axis}={format_value(axes[axis])}" for axis in shown]
        names.append(" ".join([point.name or point.variant.method, *differences]))
    return names


def _rank(rows: Sequence[VariantRow], spec: SweepFile) -> list[VariantRow]:
    """Sort by the mean over the data sets. Names that lack the figure on one come last, in the order of the grids."""
    data_sets = [data for data in spec.data or [""] if any(row.data == data for row in rows)]
    costs = {(row.name, row.data): measure_cost(row, spec.rank_by) for row in rows}
    names = list(dict.fromkeys(row.name for row in rows))
    names.sort(key=lambda name: fmean(costs.get((name, data), inf) for data in data_sets))
    return sorted(rows, key=lambda row: (names.index(row.name), data_sets.index(row.data)))


def _choose_title(spec: SweepFile) -> str:
    if spec.rank_by == _UNRANKED:
        return "Results"
    return f"Ranked by {find_title(spec.rank_by)}" + ", averaged over the data sets" * (len(spec.data) > 1)
