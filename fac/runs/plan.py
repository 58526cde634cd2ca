"""From what was asked for, and the run so far, to the steps to take and the run they belong to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from operator import or_

import msgspec
import numpy as np

from fac.core.classes import true_classes
from fac.core.decisions import Entry
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item
from fac.methods.presets import DEFAULT_METHOD, build_method
from fac.runs.history import due
from fac.store.runs import Run, Step
from fac.store.spaces import Space

# The number of new classes: one for all sessions, or one for each from session 1. "auto" estimates it,
# and "true" counts the true classes.
ClassCounts = int | str | Sequence[int | str | None]


@dataclass(frozen=True)
class Request:
    """None means "as the run has it", or else the default."""

    method: str | None
    seed: int | None
    novel_only: bool | None
    settings: Mapping[str, object]
    k: ClassCounts | None
    supervised: bool | None


def plan_steps(request: Request, space: Space, finished: Sequence[Step], last: int, log: list[Entry]) -> list[Step]:
    """Sessions 0 to ``last``. What the request leaves open is as in ``finished``, or else as in the session before."""
    sessions = (space.session(number).items() for number in range(last + 1))
    counts = None if request.k is None else class_counts(request.k, last, sessions)
    steps: list[Step] = []
    origin = space.origin().digest()
    for session in range(last + 1):
        done = finished[session] if session < len(finished) else None
        like = done or (steps[-1] if steps else None)
        name = request.method or (like.method if like else DEFAULT_METHOD)
        same_method = like if like and like.method == name else None
        method = build_method(name, same_method.settings if same_method else {}, request.settings)
        seed = int(request.seed) if request.seed is not None else like.seed if like else 0
        usual = same_method.novel_only if same_method else method.novel_only
        novel_only = usual if request.novel_only is None else request.novel_only
        k = counts[session] if counts else done.k if done else None
        images = _images(space, session, done)
        supervised = bool(same_method and same_method.truth) if request.supervised is None else request.supervised
        truth, views = done.truth * supervised if done else "", done.views * method.uses_views if done else 0
        if (supervised or method.uses_views) and (items := space.session(session).items()):
            truth = digest(true_classes(session, items)) if supervised else ""
            # A finished session keeps its result when views are deleted, but not when more are cached.
            views = max(views, space.views_of(items)) * method.uses_views
        # Session 0 has no known classes, so --novel-only changes nothing in it.
        inputs = (images, name, method.settings, seed, novel_only and session > 0, k, truth, views)
        inputs_key, reviews = digest(steps[-1].key if steps else origin, *inputs), due(log, steps)
        # A decision made since a session was finished applies after it, and is no reason to repeat it.
        then = [entry for entry in reviews if done and entry.number in done.reviews]
        reviews = then if done and _key(inputs_key, then) == done.key else reviews
        key, numbers = _key(inputs_key, reviews), tuple(entry.number for entry in reviews)
        steps.append(Step(name, method.settings, seed, novel_only, k, images, key, truth, views, numbers))
    return steps


def _key(inputs: str, reviews: Sequence[Entry]) -> str:
    decided = [(entry.number, entry.sessions, msgspec.to_builtins(entry.decisions)) for entry in reviews]
    return digest(inputs, decided)[:32]


def first_difference(planned: Sequence[Step], finished: Sequence[Step]) -> int | None:
    pairs = enumerate(zip(planned, finished, strict=False))
    return next((session for session, (new, old) in pairs if new.key != old.key), None)


def explain_difference(session: int, planned: Sequence[Step], finished: Sequence[Step]) -> str:
    new, old = planned[session], finished[session]

    def terms(step: Step) -> dict[str, object]:
        flags = {"--method": step.method, "--seed": step.seed, "--k": _k_text(step.k), "--novel-only": step.novel_only}
        return {**flags, "--supervised": bool(step.truth), **step.settings, "augmented views": step.views}

    for name, value in terms(old).items():
        if terms(new).get(name) != value and (session or name != "--novel-only"):
            cause = f"session {session} was run with {name} {value}, not {terms(new).get(name)}"
            if name == "--k" and len(planned) > len(finished):
                kept = ",".join(_k_text(step.k) for step in [*finished[1:], *planned[len(finished) :]])
                return f"{cause} (--k {kept} keeps it)"
            return cause
    if new.images == old.images and set(old.reviews) - set(new.reviews):
        return f"session {session} was run with a review decision that has been undone"
    changed = "images or labels" if (new.images, new.truth) != (old.images, old.truth) else "features"
    return f"the {changed} of session {session} have changed"


def name_for(planned: Run, runs: Mapping[str, Run], stem: str | None) -> str:
    """A run named ``stem-N`` that the plan agrees with, or else the first such name that is free."""
    prefix = f"{stem[:55] if stem else 'run'}-"
    for name, run in runs.items():
        agrees = run.space == planned.space and first_difference(planned.steps, run.steps) is None
        if agrees and re.fullmatch(re.escape(prefix) + r"\d+", name):
            return name
    return next(name for number in count(2 if stem else 1) if (name := f"{prefix}{number}") not in runs)


def _images(space: Space, session: int, done: Step | None) -> str:
    if (table := space.session(session)).exists:
        return table.summary().digest
    if done:  # its features have been deleted, which later sessions do not mind
        return done.images
    raise FacError(f"session {session} has no features; run fac extract or fac import with --session {session} first")


def class_counts(k: ClassCounts, last: int, sessions: Iterable[Sequence[Item]]) -> list[int | None]:
    """The count for each of sessions 0 to ``last``; None where there is none. Only "true" reads the ``sessions``."""
    if isinstance(k, str) and k == "true":
        classes = (set(true_classes(number, items)) - {""} for number, items in enumerate(sessions))
        return [None, *np.diff([len(met) for met in accumulate(classes, or_)]).tolist()]
    given = k.split(",") if isinstance(k, str) else np.array(k, object).reshape(-1).tolist()
    texts = ["auto" if value is None else str(value).strip() for value in given]
    if not texts or not all(re.fullmatch(r"auto|[0-9]{1,9}", text) for text in texts):
        raise FacError(
            f"k cannot be {k!r}; give 'true', 'auto' or a whole number, or one for each session, as in 50,49,50"
        )
    if 1 < len(texts) < last:
        raise FacError(f"--k has {counted(len(texts), 'number')} for sessions 1 to {last}; give one, or one for each")
    return [None, *(None if text == "auto" else int(text) for text in (texts * last)[:last])]


def _k_text(k: int | None) -> str:
    return "auto" if k is None else str(k)
