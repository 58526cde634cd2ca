from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isnan

from fac.core.errors import FacError, unknown
from fac.core.progress import Progress, silent
from fac.core.types import StrPath
from fac.experiments.grid import Variant, make_variant
from fac.experiments.outputs import check_folder, write_outputs
from fac.experiments.published import SIZES, PublishedRow, PublishedTable, published_tables
from fac.experiments.results import Results, gather
from fac.experiments.runner import TrialRunner
from fac.experiments.streams import Stream
from fac.methods.presets import build_method
from fac.sources.layouts import find_layout
from fac.sources.protocols import Protocol
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space

_MOST_SEEDS = 100


def reproduce(
    table: str,
    *,
    dataset: str | None = None,
    out: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    unadapted_space: str | None = None,
    seeds: int = 3,
    settings: Mapping[str, object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Results:
    """Run a paper's table on the store's features, beside the figures published for ``dataset``.

    ``settings`` apply to every row that has them. Rows that need a backbone without adaptation run on
    ``unadapted_space``, or else on any such space of the same backbone. The rest is as in `sweep`.
    """
    if table not in published_tables():
        raise unknown("table", table, published_tables())
    if seeds not in range(1, _MOST_SEEDS + 1):
        raise FacError(f"the number of seeds cannot be {seeds!r}; give 1 to {_MOST_SEEDS}")
    if dataset:
        find_layout(dataset)
    check_folder(out)
    paper, home, settings = published_tables()[table], Store(store), settings or {}
    column = dataset if dataset in paper.datasets else paper.datasets[0]
    bench = TrialRunner(home, jobs=jobs, scheduler=scheduler, device=device, fresh=fresh, progress=progress)
    main = home.existing_space(space)
    plain = home.existing_space(unadapted_space) if unadapted_space else _unadapted(home, main)
    if not paper.adapted and plain and (unadapted_space or not space):
        main = plain

    variants: dict[int, Variant] = {}
    reasons, known = {}, set[str]()
    for number, row in enumerate(paper.rows):
        if row.run is None:
            reasons[number] = "not implemented here; its figures are the published ones"
            continue
        variant, names = make_variant({**paper.run, **row.run, **settings})
        known |= names
        if isinstance(chosen := _space_for(row, variant, home, main, plain), str):
            reasons[number] = f"not run: it needs {chosen}"
        else:
            protocol = variant.protocol or _disjoint(bench.stream(chosen.name, None), column)
            variants[number] = replace(variant, space=chosen.name, protocol=protocol)
    if strays := settings.keys() - known:
        raise unknown("setting", min(strays), known)

    ends, work = bench.run(
        [(variant, range(seeds)) for variant in variants.values()], paper.matching, probe=paper.probe
    )
    end_of, rows = dict(zip(variants, ends, strict=True)), []
    for number, row in enumerate(paper.rows):
        ours = gather(row.name, variants[number].axes() if number in variants else {}, end_of.get(number, {}))
        values = zip(paper.figures, row.on.get(column, []), strict=False)
        published = {figure: value for figure, value in values if not isnan(value)}
        rows.append(replace(ours, published=published, notes=[reasons[number]] if number in reasons else ours.notes))
    notes = [*_differences(paper, dataset, column, bench.stream(main.name, None)), *paper.notes]
    notes += [f"changed: {name}={value}" for name, value in settings.items()] + bench.cautions([main.name])
    return write_outputs(Results(f"{paper.title}. Published figures: {column}", paper.figures, rows, work, notes), out)


def _unadapted(store: Store, main: Space) -> Space | None:
    if (recipe := main.origin().recipe) is None:
        return None
    wanted = recipe.unadapted_digest()
    return next((space for space in [main, *store.spaces()] if space.origin().digest() == wanted), None)


def _space_for(row: PublishedRow, variant: Variant, store: Store, main: Space, plain: Space | None) -> Space | str:
    """Or what is lacking."""
    if row.backbone:
        recipes = ((space, space.origin().recipe) for space in store.spaces())
        fitting = (space for space, r in recipes if r and r.backbone == row.backbone and not r.adaptation)
        return next(fitting, None) or f"a space made with --backbone {row.backbone} --no-adapt"
    if row.unadapted:
        return plain or "a space made with --no-adapt; name one of imported features with --unadapted-space"
    if build_method(variant.method, variant.settings).trainer.tune != "none" and not main.origin().recipe:
        return "photos, since it tunes the backbone"
    return main


def _disjoint(stream: Stream, dataset: str) -> str | None:
    return None if stream.is_disjoint else str(_usual_disjoint(dataset))


def _usual_disjoint(dataset: str) -> Protocol:
    return Protocol.choose("disjoint", None, usual=find_layout(dataset).protocol)


def _differences(paper: PublishedTable, dataset: str | None, column: str, stream: Stream) -> Iterator[str]:
    recipe, size = stream.space.origin().recipe, SIZES[column]
    if recipe is None:
        yield f"the backbone may differ: the paper's is {paper.backbone}, and these features were imported"
    elif (recipe.backbone, recipe.image_size, recipe.weights_path) != (paper.backbone, 224, None):
        yield f"the backbone differs: the paper's is {paper.backbone} at 224 px, and this is {recipe}"
    if recipe and bool(recipe.adaptation) != paper.adapted:
        yield f"the adaptation differs: the paper starts from a backbone that is {'not ' * (not paper.adapted)}adapted"
    sizes = len(set().union(*stream.classes)), sum(map(len, stream.sessions)), len(stream.test)
    if dataset not in (None, column):
        yield f"the data differ: this table has no figures for {dataset}, so those for {column} are shown"
    elif sizes != (size.classes, size.train, size.test):
        yield (
            f"the data differ: {column} has {size.classes} classes, {size.train:,} training and {size.test:,} test "
            f"images, and this store has {sizes[0]}, {sizes[1]:,} and {sizes[2]:,}"
        )
    sessions = _usual_disjoint(column).sessions
    if "protocol" not in paper.run and stream.is_disjoint and len(stream.sessions) != sessions:
        yield f"the split differs: the paper has {sessions} sessions, not {len(stream.sessions)}"
