"""Looking at earlier rows again, for the methods that do: categories are founded, divided and joined."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fac.compute.engines import Engine
from fac.compute.partitions import renumbered
from fac.core.types import Amendment
from fac.learner.batch import Batch
from fac.learner.model import Model
from fac.learner.stages.embed import Embedded
from fac.learner.stages.find_clusters import cluster_alone
from fac.learner.stages.group import Groups
from fac.learner.stages.propagate_labels import PseudoLabels
from fac.learner.stages.whiten import Whitened
from fac.methods.memory.gaussians import Gaussians
from fac.methods.presets import Method
from fac.methods.protocols import Note, Revised, RevisionTask
from fac.methods.revision.pool import LABELLED, PLACED, SETTLED, Pool
from fac.methods.seeds import Seed

# The reviser takes its bars from the splitter, so that one setting governs both. These are for one that has none.
_USUAL_MIN_SIZE, _USUAL_CAUTION = 5, -1.0
_FAR = (
    "this batch lies far from everything seen so far, as photos from another kind of camera or place do; "
    "its new categories may be known classes in a new look, or mixtures, so they are doubtful until you name them"
)


@dataclass(frozen=True)
class Changes:
    """What a session does to the sessions before it."""

    moved: Pool  # the earlier rows that have changed their category, in their new ones
    amendment: Amendment = field(default_factory=Amendment)
    survivors: np.ndarray | None = None  # after a join, the former position of each earlier category that is left
    # (g,) the batch's groups that were settled, as familiar scenes; or empty
    is_settled: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    earlier: Model | None = None  # where there are such groups, the model before it learnt from them


def look_back(
    method: Method,
    model: Model,
    batch: Batch,
    embedded: Embedded,
    groups: Groups,
    whitened: Whitened,
    pseudo_labels: PseudoLabels,
    engine: Engine,
    seed: Seed,
    note: Note,
) -> tuple[Model, PseudoLabels, Changes]:
    """The model's statistics lose the rows that have moved. `remember` adds them again, with the batch."""
    nothing = Pool.empty(groups.features.shape[1])
    reviser = method.active_reviser
    if reviser is None:
        return model, pseudo_labels, Changes(nothing)
    whole_pool, rows = model.pool or nothing, _as_pool(batch.session, groups, pseudo_labels)
    pool = nothing if batch.novel_only else whole_pool  # what takes part

    _, first_rows = np.unique(groups.of_row, return_index=True)
    is_protected = np.isin(model.ids, list(batch.protected))
    is_labelled = np.array(pseudo_labels.labels) != ""
    is_labelled[: len(is_protected)] &= ~is_protected | np.isin(
        range(len(model.ids)), whole_pool.categories[whole_pool.standing == LABELLED]
    )
    task = RevisionTask(
        pool=pool,
        batch=rows,
        sites=renumbered(np.r_[[""], np.array(batch.sites)[embedded.order[first_rows]]])[1:],
        fixed_camera=batch.seems_empty is not None,
        share_in_bursts=float((np.bincount(groups.of_row)[groups.of_row] > 1).mean()),
        share_repeated=_share_repeated(embedded.group_names, groups),
        gaussians=model.gaussians or Gaussians.empty(groups.features.shape[1], engine.backend),
        is_labelled=is_labelled,
        is_protected=is_protected,
        has_judged=np.isin(model.ids, list(batch.judged)),
        k=batch.k,
        novel_only=batch.novel_only or model.gaussians is None,
        min_size=getattr(method.splitter, "min_size", _USUAL_MIN_SIZE),
        caution=getattr(method.splitter, "caution", _USUAL_CAUTION) - _USUAL_CAUTION,
        metric=method.metric,
        projected=whitened.projected if len(whitened.groups) == len(rows) else None,
        cluster_alone=partial(cluster_alone, method, engine=engine, seed=seed.child("family"), note=note),
        engine=engine,
    )
    revised = reviser.revise(model.reviser, task, seed.child("revise"))
    earlier = replace(model, pool=None)
    model, labels, rows, changes = _applied(method, model, pool, pseudo_labels, revised)

    if revised.is_far:
        note(_FAR)
        model = replace(model, doubted=(*model.doubted, *model.with_labels(labels).ids[len(model.ids) :]))
    pooled = whole_pool + rows.placed.narrowed(whole_pool.features.shape[1]) if batch.novel_only else rows.placed
    model = replace(model, reviser=revised.state, pool=reviser.thinned(pooled))
    if (is_settled := rows.standing[len(pool) :] == SETTLED).any():
        changes = replace(changes, is_settled=is_settled, earlier=earlier)
    return model, PseudoLabels(labels, rows.categories[len(pool) :], []), changes


def _share_repeated(names: list[str], groups: Groups) -> float:
    group_of = {name: group for name, group in zip(names, groups.of_row.tolist(), strict=True) if name}
    return 1 - len(set(group_of.values())) / len(group_of) if group_of else 0


def _as_pool(session: int, groups: Groups, pseudo_labels: PseudoLabels) -> Pool:
    count = len(groups.labels)
    return Pool(
        sessions=np.full(count, session, np.int32),
        groups=np.arange(count, dtype=np.int32),
        standing=np.where(groups.is_labelled, LABELLED, PLACED).astype(np.int8),
        weights=np.ones(count, np.float32),
        categories=pseudo_labels.categories,
        features=groups.features,
    )


def _applied(
    method: Method, model: Model, pool: Pool, pseudo_labels: PseudoLabels, revised: Revised
) -> tuple[Model, list[str], Pool, Changes]:
    """The model without its joined categories; the labels of all categories; and the rows, at their new positions."""
    known, homes, categories = len(model.ids), pool.categories, revised.rows.categories
    total = max(len(pseudo_labels.labels), categories.max() + 1)
    successors = _successors(homes, categories, total)
    is_left = (successors == np.arange(total)) & ((np.arange(total) < known) | np.isin(np.arange(total), categories))
    positions = np.r_[(is_left.cumsum() - 1)[successors], -1]
    padded = pseudo_labels.labels + [""] * (total - len(pseudo_labels.labels))
    labels = [label for label, stays in zip(padded, is_left, strict=True) if stays]
    rows = replace(revised.rows, categories=positions[categories])

    (moved,) = np.nonzero(positions[homes] != rows.categories[: len(pool)])
    gaussians = model.gaussians
    if gaussians and len(moved):
        gaussians = method.memory.remove(gaussians, pool.features[moved], homes[moved])
    (survivors,), (joined,) = np.nonzero(is_left[:known]), np.nonzero(~is_left[:known])
    if gaussians and len(joined):
        gaussians = method.memory.combine(gaussians, positions[:known], len(labels))
    old_ids = np.array(model.ids, int)
    left_labels = tuple(model.labels[position] for position in survivors)
    model = replace(model, ids=tuple(old_ids[survivors].tolist()), labels=left_labels, gaussians=gaussians)

    ids = np.array(model.with_labels(labels).ids)
    asked = [(ids[positions[division.category]], division.rows) for division in revised.divisions]
    amendment = Amendment(
        groups=np.c_[rows.sessions[moved], rows.groups[moved]],
        categories=ids[rows.categories[moved]],
        joins=np.c_[old_ids[joined], ids[positions[joined]]],
        joins_to_ask=ids[positions[np.array(revised.joins, int).reshape(-1, 2)]],
        divisions_to_ask=np.array(
            [
                (number, category, rows.sessions[row], rows.groups[row])
                for number, (category, part) in enumerate(asked)
                for row in part
            ],
            int,
        ).reshape(-1, 4),
    )
    return model, labels, rows, Changes(rows.take(moved), amendment, survivors if len(joined) else None)


def _successors(homes: np.ndarray, categories: np.ndarray, total: int) -> np.ndarray:
    """(total,) each category itself or, if it had rows in the pool and has none now, where most of those went."""
    successors = np.arange(total)
    for emptied in np.setdiff1d(homes, categories).tolist():
        successors[emptied] = np.bincount(categories[: len(homes)][homes == emptied]).argmax()
    return successors
