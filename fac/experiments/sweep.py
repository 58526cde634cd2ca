"""Running every variant of a grid over its seeds, and ranking the results."""

from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

from fac.compute.job_array import ArrayJob
from fac.compute.processes import Failure
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import StrPath
from fac.experiments.grid import SweepFile, Variant, expand, read_sweep
from fac.experiments.outputs import check_folder, write_outputs
from fac.experiments.results import LOWER_IS_BETTER, Results, VariantRow, gather, title_of
from fac.experiments.runner import TrialRunner
from fac.experiments.tables import plain
from fac.project.plugins import load_plugins
from fac.store.root import DEFAULT_STORE, Store

_DEFAULT_COLUMNS = ("last", "old", "new", "forgetting", "count_error", "pseudo_labels")
_PROBE_COLUMNS = ("kmeans_change", "linear_change")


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

    Trials that any sweep has finished are not run again, unless ``fresh``. The store's runs are left
    as they are. With ``out``, tables and plots are written to that folder. Trials run on the workers
    of a Dask ``scheduler``, if one is given. With ``shard="I/N"`` only that share of them is run and
    saved, and there are no rows: a later call without it gathers them.
    """
    source = file if isinstance(file, Mapping) else Path(file)
    spec = read_sweep(source)
    share = ArrayJob.parse(shard, scheduler)
    columns = _checked_columns(spec)
    check_folder(out)
    folder = source.parent if isinstance(source, Path) else Path()
    load_plugins(folder / plugin for plugin in spec.plugins)
    seeded = expand(spec.grid if isinstance(spec.grid, list) else [spec.grid])

    runner = TrialRunner(Store(store), jobs=jobs, scheduler=scheduler, device=device, fresh=fresh, progress=progress)
    outcomes, work = runner.run(seeded, spec.matching, probe=spec.probe, shard=share)
    if share:
        return Results("", columns, [], work, _shard_notes(share, outcomes))

    variants = [variant for variant, _ in seeded]
    rows = [
        gather(name, variant, by_seed, runner)
        for name, variant, by_seed in zip(_names(variants), variants, outcomes, strict=True)
    ]
    rows.sort(key=lambda row: _rank(row, spec.rank_by))
    title = f"Ranked by {title_of(spec.rank_by)}: mean ± standard deviation over seeds"
    notes = runner.cautions(variant.space for variant in variants)
    return write_outputs(Results(title, columns, rows, work, notes), out)


def _checked_columns(spec: SweepFile) -> list[str]:
    defaults = _DEFAULT_COLUMNS + _PROBE_COLUMNS if spec.probe else _DEFAULT_COLUMNS
    columns = list(dict.fromkeys([spec.rank_by, *(spec.columns or defaults)]))
    for figure in columns:
        title_of(figure)  # which refuses an unknown one
        if figure in _PROBE_COLUMNS and not spec.probe:
            raise FacError(f"the figure {figure} needs probe = true")
    return columns


def _shard_notes(share: ArrayJob, outcomes: Sequence[Mapping[int, object]]) -> list[str]:
    notes = []
    for by_seed in outcomes:
        notes += [f"a trial failed: {outcome.reason}" for outcome in by_seed.values() if isinstance(outcome, Failure)]
    notes.append(f"shard {share} is done; once all are, run the same command without --shard for the table")
    return list(dict.fromkeys(notes))


def _rank(row: VariantRow, figure: str) -> float:
    """Lowest for the best, and highest for a row that lacks the figure."""
    spread = row.figures.get(figure)
    if spread is None:
        return inf
    return spread.mean if figure in LOWER_IS_BETTER else -spread.mean


def _names(variants: Sequence[Variant]) -> list[str]:
    """Each one's method, and whatever else sets it apart."""
    points = [variant.axes() for variant in variants]
    defaults = Variant().axes()
    varying = set()
    for point in points:
        for axis, value in point.items():
            if axis != "method" and any(other.get(axis) != value for other in points):
                varying.add(axis)
    names = []
    for point in points:
        shown = [axis for axis, value in point.items() if axis in varying and value is not defaults.get(axis)]
        words = [f"{axis}={plain(point[axis])}" for axis in shown]
        names.append(" ".join([str(point["method"]), *words]))
    return names
