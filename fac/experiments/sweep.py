from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path

from fac.compute.job_array import ArrayJob
from fac.compute.processes import Failure
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import StrPath
from fac.experiments.grid import Variant, expand, read_sweep
from fac.experiments.outputs import check_folder, write_outputs
from fac.experiments.results import LOWER_IS_BETTER, Results, VariantRow, gather, title_of
from fac.experiments.runner import TrialRunner
from fac.experiments.tables import plain
from fac.project.plugins import load_plugins
from fac.store.root import DEFAULT_STORE, Store

_USUAL_COLUMNS = ("last", "old", "new", "forgetting", "count_error", "pseudo_labels")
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
    spec, share = read_sweep(source), ArrayJob.parse(shard, scheduler)
    columns = list(dict.fromkeys([spec.rank_by, *(spec.columns or _USUAL_COLUMNS + _PROBE_COLUMNS * spec.probe)]))
    for figure in columns:
        title_of(figure)
        if figure in _PROBE_COLUMNS and not spec.probe:
            raise FacError(f"the figure {figure} needs probe = true")
    check_folder(out)
    load_plugins((source.parent if isinstance(source, Path) else Path()) / plugin for plugin in spec.plugins)
    variants = expand(spec.grid if isinstance(spec.grid, list) else [spec.grid])

    bench = TrialRunner(Store(store), jobs=jobs, scheduler=scheduler, device=device, fresh=fresh, progress=progress)
    ends, work = bench.run(variants, spec.matching, probe=spec.probe, shard=share)
    if share:
        failures = dict.fromkeys(end.reason for own in ends for end in own.values() if isinstance(end, Failure))
        gather_them = f"shard {share} is done; once all are, run the same command without --shard for the table"
        return Results("", columns, [], work, [*(f"a trial failed: {reason}" for reason in failures), gather_them])
    names = _names([variant for variant, _ in variants])
    rows = [gather(name, variant.axes(), own) for name, (variant, _), own in zip(names, variants, ends, strict=True)]

    def rank(row: VariantRow) -> float:
        spread = row.figures.get(spec.rank_by)
        return inf if spread is None else spread.mean if spec.rank_by in LOWER_IS_BETTER else -spread.mean

    title = f"Ranked by {title_of(spec.rank_by)}: mean ± standard deviation over seeds"
    notes = bench.cautions(variant.space for variant, _ in variants)
    return write_outputs(Results(title, columns, sorted(rows, key=rank), work, notes), out)


def _names(variants: Sequence[Variant]) -> list[str]:
    """Each one's method, and whatever else sets it apart."""
    axes, unset = [variant.axes() for variant in variants], Variant().axes()
    varying = {name for own in axes for name in own if any(other.get(name) != own[name] for other in axes)} - {"method"}
    return [
        " ".join(
            [str(own["method"]), *(f"{n}={plain(v)}" for n, v in own.items() if n in varying and v is not unset.get(n))]
        )
        for own in axes
    ]
