"""Running the rows of a paper's table, and saying how the store differs from the paper's set-up."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product

import msgspec

from fac.core.errors import FacError, check_known, unknown
from fac.core.progress import Progress, silent
from fac.core.recipe import Subjects
from fac.core.types import StrPath
from fac.experiments.captions import write_caption
from fac.experiments.grid import PlannedRow, Repeat, Variant, make_variant
from fac.experiments.outputs import check_folder, write_outputs
from fac.experiments.published import SIZES, PublishedRow, PublishedTable, Size, read_published_tables
from fac.experiments.results import Results
from fac.experiments.rows import VariantRow, mark_best
from fac.experiments.runner import TrialRunner
from fac.experiments.streams import Stream
from fac.methods.presets import DEFAULT_METHOD, build_method
from fac.sources.layouts import find_layout
from fac.sources.protocols import SplitProtocol
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space

_MOST_REPEATS = 100  # seeds, and class orders
_COUNTS = {"true": "true counts", "auto": "estimated counts"}
_PAPERS_IMAGE_SIZE = 224


def reproduce(
    table: str,
    *,
    dataset: str | None = None,
    out: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    unadapted_space: str | None = None,
    seeds: int = 3,
    class_orders: int | None = None,
    methods: Collection[str] = (),
    only: Collection[str] = (),
    without: Collection[str] = (),
    settings: Mapping[str, object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Results:
    """Run a paper's table on the store's features, beside the figures published for ``dataset``.

    The default method gets rows too, and so do ``methods``, such as one's own. ``only`` keeps the rows of those methods
    or names, and ``without`` leaves them out. Each row is averaged over so many ``seeds``, in each of so many shuffled
    ``class_orders`` or else in the stored one.

    ``settings`` apply to every row that has them. Rows that need a backbone without adaptation run on
    ``unadapted_space``, or else on any such space of the same backbone. The rest is as in `sweep`.
    """
    if table not in read_published_tables():
        raise unknown("table", table, read_published_tables())
    orders = [None] if class_orders is None else _list_repeats(class_orders, "class orders")
    repeats = [Repeat(seed, order) for order in orders for seed in _list_repeats(seeds, "seeds")]
    if dataset:
        find_layout(dataset)
    check_folder(out)
    paper = read_published_tables()[table]
    table_rows = _select_rows(_list_rows(paper, _as_list(methods)), *map(_as_list, (methods, only, without)))
    root = Store(store)
    settings = settings or {}
    column = dataset if dataset in paper.datasets else paper.datasets[0]
    runner = TrialRunner(jobs=jobs, scheduler=scheduler, device=device, fresh=fresh, progress=progress)
    main = root.existing_space(space)
    unadapted = root.existing_space(unadapted_space) if unadapted_space else _find_unadapted(root, main)
    if not paper.adapted and unadapted and (unadapted_space or not space):
        main = unadapted

    rows: dict[str, VariantRow] = {}  # by name
    planned = []
    known: set[str] = set()
    for row in table_rows:
        variant, names = make_variant({**row.run, **settings})
        known |= names
        chosen = _choose_space(row, variant, root, main, unadapted)
        if isinstance(chosen, str):
            rows[row.name] = VariantRow(row.name, {}, {}, {}, [], [f"not run: it needs {chosen}"])
            continue
        variant = replace(variant, space=chosen.name)
        if not variant.protocol and not runner.read_stored(root, chosen.name).is_disjoint:
            variant = replace(variant, protocol=str(_choose_disjoint(column)))
        planned.append(PlannedRow(row.name, root, variant, repeats, description=dataset or ""))
    check_known("setting", settings, known)

    notes = [*_list_differences(paper, dataset, column, runner.read_stored(root, main.name)), *paper.notes]
    notes += [f"changed: {name}={value}" for name, value in settings.items()]
    notes += runner.describe_leakage(planned)
    measured, work = runner.run(planned, paper.matching, probe=paper.probe)
    rows |= {row.name: row for row in measured}
    compared = [replace(rows[row.name], published=paper.list_figures(row, column)) for row in table_rows]
    title = f"{paper.title}. Published figures: {column}"
    results = Results(title, write_caption(title, compared), paper.figures, mark_best(compared), notes, work)
    return write_outputs(results, out)


def _list_repeats(count: int, what: str) -> list[int]:
    if count not in range(1, _MOST_REPEATS + 1):
        raise FacError(f"the number of {what} cannot be {count!r}; give 1 to {_MOST_REPEATS}")
    return list(range(count))


def _as_list(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _list_rows(paper: PublishedTable, methods: list[str]) -> list[PublishedRow]:
    """List the table's rows, each with all of its ``run``, and then those of the default method and of ``methods``.

    An added method runs with true and with estimated counts, under each protocol that the table has.
    """
    rows = {row.name: msgspec.structs.replace(row, run=paper.run | row.run) for row in paper.rows}
    protocols = list(dict.fromkeys(row.run.get("protocol") for row in rows.values()))
    for method, protocol, k in product([DEFAULT_METHOD, *methods], protocols, _COUNTS):
        name = f"{method}, {_COUNTS[k]}" + f", {protocol}" * (len(protocols) > 1)
        # A table without a protocol has disjoint sessions, and its rows are told so.
        run = {"method": method, "protocol": protocol, "k": k, "novel_only": protocol is None}
        rows.setdefault(name, PublishedRow(name, run))
    return list(rows.values())


def _select_rows(rows: list[PublishedRow], added: list[str], only: list[str], without: list[str]) -> list[PublishedRow]:
    """A word is a method or a row's name. ``only`` keeps an ``added`` method, unless it picks among that one's rows."""
    words = [{row.name, row.run["method"]} for row in rows]
    check_known("method or row of this table", [*only, *without], set().union(*words))
    wanted = {*only, *(set(added) - {row.run["method"] for row in rows if row.name in only})}
    chosen = [
        row for row, its in zip(rows, words, strict=True) if (its & wanted or not only) and its.isdisjoint(without)
    ]
    if not chosen:
        raise FacError("no row of the table is left; name fewer with --without")
    return chosen


def _find_unadapted(store: Store, main: Space) -> Space | None:
    """Find a space that was made as ``main`` was, but without adaptation."""
    if (recipe := main.origin().recipe) is None:
        return None
    # A space of format 2 looked for no animals, and a new one finds none outside fixed cameras' frames.
    modes: list[Subjects | None] = [recipe.subjects] if recipe.subjects else [None, "auto", "never"]
    wanted = {replace(recipe, subjects=mode).unadapted_digest() for mode in modes}
    return next((space for space in [main, *store.spaces()] if space.origin().digest() in wanted), None)


def _choose_space(
    row: PublishedRow, variant: Variant, store: Store, main: Space, unadapted: Space | None
) -> Space | str:
    """Return the space that a row runs on, or else a description of what is lacking."""
    if row.backbone:
        for space in store.spaces():
            recipe = space.origin().recipe
            if recipe and recipe.backbone == row.backbone and not recipe.adaptation:
                return space
        return f"a space made with --backbone {row.backbone} --no-adapt"
    if row.unadapted:
        if recipe := main.origin().recipe:
            return unadapted or f"a space made like {main.name!r}, but with --no-adapt --fit {recipe.fit}"
        return unadapted or "a space made with --no-adapt; name one of imported features with --unadapted-space"
    if build_method(variant.method, variant.settings).trainer.tune != "none" and not main.origin().recipe:
        return "photos, since it tunes the backbone"
    return main


def _choose_disjoint(dataset: str) -> SplitProtocol:
    return SplitProtocol.choose("disjoint", None, usual=find_layout(dataset).protocol)


def _list_differences(paper: PublishedTable, dataset: str | None, column: str, stream: Stream) -> Iterator[str]:
    recipe = stream.space.origin().recipe
    if recipe is None:
        yield f"the backbone may differ: the paper's is {paper.backbone}, and these features were imported"
    elif (recipe.backbone, recipe.image_size, recipe.weights_path) != (paper.backbone, _PAPERS_IMAGE_SIZE, None):
        yield f"the backbone differs: the paper's is {paper.backbone} at {_PAPERS_IMAGE_SIZE} px, and this is {recipe}"
    if recipe and bool(recipe.adaptation) != paper.adapted:
        state = "adapted" if paper.adapted else "not adapted"
        yield f"the adaptation differs: the paper starts from a backbone that is {state}"
    theirs = SIZES[column]
    ours = Size(classes=len(set().union(*stream.classes)), train=sum(map(len, stream.sessions)), test=len(stream.test))
    if dataset not in (None, column):
        yield f"the data differ: this table has no figures for {dataset}, so those for {column} are shown"
    elif ours != theirs:
        yield (
            f"the data differ: {column} has {theirs.classes} classes, {theirs.train:,} training and "
            f"{theirs.test:,} test images, and this store has {ours.classes}, {ours.train:,} and {ours.test:,}"
        )
    sessions = _choose_disjoint(column).sessions
    if "protocol" not in paper.run and stream.is_disjoint and len(stream.sessions) != sessions:
        yield f"the split differs: the paper has {sessions} sessions, not {len(stream.sessions)}"
