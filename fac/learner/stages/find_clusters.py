"""Sorting a session's rows into known categories and new clusters, without regard to what their labels are."""

from dataclasses import dataclass, replace

import numpy as np

from fac.compute.arrays import in_parts
from fac.compute.partitions import group_means, renumbered
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.learner.model import Model
from fac.learner.stages.propagate_labels import homes
from fac.methods.presets import Method
from fac.methods.protocols import Context, Finder, Split
from fac.methods.whitening.projection import Projection, Prototypes

# A larger session is counted and clustered on a random sample, which bounds the time and memory of every part.
MOST_SORTED = 50_000


@dataclass(frozen=True)
class Sorted(Split):
    seen: np.ndarray  # the rows in the metric's view


def sort_rows(
    method: Method,
    model: Model,
    views: np.ndarray,
    labels: np.ndarray,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> Sorted:
    """``views`` is (1 + augmented views, n, d), with the rows themselves first."""
    rows, labelled, gaussians = views[0], labels != "", model.gaussians
    nowhere = np.full(len(rows), -1)
    if not len(rows):
        return Sorted(nowhere, model.splitter, {}, rows)
    if gaussians is None and labelled.any():
        classes = renumbered(labels[labelled])
        gaussians = method.memory.update(None, only(rows, labelled), classes, context.engine.backend)
    view = method.metric.projection(gaussians, rows)
    seen = view(rows)
    if labelled.all():
        found = nowhere if model.gaussians is None or novel_only else homes(seen, Prototypes.of(model.gaussians, view))
        return Sorted(found, model.splitter, {}, seen)
    if (context.session == 0 and method.counter.needs_labels) or (k == 0 and novel_only and gaussians is not None):
        return Sorted(nowhere, model.splitter, {}, seen)

    drawn, context = sample(len(rows), context)
    split = _split(method, model, views[:, drawn], seen[drawn], view, k, novel_only, context)
    found = split.categories.copy()
    known = Prototypes.of(model.gaussians, view) if model.gaussians and not novel_only else None
    if context.share < 1:
        context.note(
            f"the categories were found among {MOST_SORTED:,} of the images, and the others joined the nearest"
        )
        found = _extended(seen, drawn, found, len(model.labels), known)
    if known:  # the splitter leaves a lone row in its likeliest category, however poor the fit
        claiming = labelled & (found < len(model.labels))
        found[claiming] = homes(seen[claiming], known)
    return Sorted(found, split.state, split.earlier, seen)


def only(rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """``rows[wanted]``, without a copy of a large session where all are wanted."""
    return rows if wanted.all() else rows[wanted]


def sample(count: int, context: Context) -> tuple[slice | np.ndarray, Context]:
    """The rows that are counted and clustered, and the context for that."""
    if count <= MOST_SORTED:
        return slice(None), context
    drawn = context.within("sample").random().choice(count, MOST_SORTED, replace=False)
    return np.sort(drawn), replace(context, share=MOST_SORTED / count)


def _extended(
    seen: np.ndarray, drawn: slice | np.ndarray, found: np.ndarray, first_new: int, known: Prototypes | None
) -> np.ndarray:
    """The categories ``found`` for the drawn rows, and for each other row the one with the nearest mean."""
    new, clusters = np.unique(found[found >= first_new], return_inverse=True)
    directions = l2_normalise(group_means(seen[drawn][found >= first_new], clusters)) if len(new) else seen[:0]
    if known:
        new, directions = np.r_[:first_new, new], np.vstack([known.directions, directions])
    every = new[in_parts(lambda part: (part @ directions.T).argmax(1), seen)]
    every[drawn] = found
    return every


def _split(
    method: Method,
    model: Model,
    views: np.ndarray,
    seen: np.ndarray,
    view: Projection,
    k: int | None,
    novel_only: bool,
    context: Context,
) -> Split:
    def propose(chosen: np.ndarray, count: int | None) -> np.ndarray:
        rows = only(seen, chosen)
        count = count or method.counter.count(model.counter, rows, context.within("count"))
        own = replace(context.within("cluster"), views=view(views[:, chosen]) if len(views) > 1 else None)
        if count is not None:
            return method.clusterer.cluster(rows, count, own)
        if not isinstance(method.clusterer, Finder):
            raise FacError(
                f"the clusterer {method.settings['clusterer']} needs the number of new classes in session "
                f"{context.session}; give --k, or a counter, as in --set counter=graph"
            )
        return method.clusterer.find(rows, own)

    if model.gaussians is None or novel_only:
        return Split(len(model.labels) + propose(np.ones(len(seen), bool), k or None), model.splitter, {})
    return method.splitter.split(model.splitter, views[0], model.gaussians, view, propose, k, context.within("split"))
