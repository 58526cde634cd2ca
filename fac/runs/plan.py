"""From what was asked for, and the run so far, to the steps to take and the run they belong to."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count
from operator import or_
from typing import TypeVar

import msgspec
import numpy as np

from fac.core.classes import true_classes
from fac.core.decisions import Entry
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item
from fac.methods.mixture.network import fitted_digest
from fac.methods.presets import DEFAULT_METHOD, Method, Settings, build_method
from fac.methods.upgrades import to_go_on_with
from fac.runs.history import pending_entries
from fac.store.runs import ResultFiles, Run, Step
from fac.store.sessions import times_digest
from fac.store.spaces import Space

T = TypeVar("T")

# The number of new classes: one for all sessions, or one for each from session 1. "auto" estimates it,
# and "true" counts the true classes.
ClassCounts = int | str | Sequence[int | str | None]
# From a method's name and the settings that a session inherits.
_MethodOf = Callable[[str, Settings], Method]


@dataclass(frozen=True)
class Request:
    """None means "as the run has it", or else the default."""

    method: str | None
    seed: int | None
    novel_only: bool | None
    settings: Mapping[str, object]
    k: ClassCounts | None
    supervised: bool | None


def plan_steps(
    request: Request, space: Space, finished: Sequence[Step], results: ResultFiles, last: int, log: list[Entry]
) -> list[Step]:
    """Sessions 0 to ``last``. What the request leaves open is as in ``finished``, or else as in the session before."""
    sessions = (space.session(number).items() for number in range(last + 1))
    counts = None if request.k is None else class_counts(request.k, last, sessions)
    origin = space.origin().digest()
    built: dict[str, Method] = {}  # a long run's sessions mostly share one

    def method_of(name: str, inherited: Settings) -> Method:
        key = repr((name, inherited))
        if key not in built:
            built[key] = build_method(name, to_go_on_with(name, inherited), request.settings)
        return built[key]

    steps: list[Step] = []
    for session in range(last + 1):
        done = finished[session] if session < len(finished) else None
        inherited_k = done.k if done else None
        k = counts[session] if counts else inherited_k
        like = done or (steps[-1] if steps else None)
        step = _unkeyed_step(request, method_of, space, session, k, done, like)
        key_before, reviews = steps[-1].key if steps else origin, pending_entries(log, steps)
        as_then = _as_it_was_run(step, done) if done and done in results else None
        if done and as_then and _keyed(as_then, session, key_before, reviews, done).key == done.key:
            step = as_then
        steps.append(_keyed(step, session, key_before, reviews, done))
    return steps


def _as_it_was_run(step: Step, done: Step) -> Step | None:
    """The step with the networks and defaults that ``done`` had, if it differs in those. An upgrade repeats nothing."""
    if step.method != done.method or (step.settings, step.weights) == (done.settings, done.weights):
        return None
    if step.settings != _settings_today(done):
        return None
    sites, times = step.sites if step.weights else done.sites, step.times if done.weights else ""
    return replace(step, settings=done.settings, weights=done.weights, sites=sites, times=times)


def _settings_today(step: Step) -> Settings:
    upgraded = to_go_on_with(step.method, step.settings)
    return step.settings if upgraded == step.settings else build_method(step.method, upgraded).settings


def _unkeyed_step(
    request: Request,
    method_of: _MethodOf,
    space: Space,
    session: int,
    k: int | None,
    done: Step | None,
    like: Step | None,
) -> Step:
    """``done`` is the session as it was run before, and ``like`` the step that it inherits from."""
    name = request.method or (like.method if like else DEFAULT_METHOD)
    same_method = like if like and like.method == name else None
    method = method_of(name, same_method.settings if same_method else {})
    seed = int(_first_given(request.seed, like.seed if like else 0))
    novel_only = _first_given(request.novel_only, same_method.novel_only if same_method else method.novel_only)
    supervised = _first_given(request.supervised, bool(same_method and same_method.truth))
    images, sites, times = _digests(space, session, done, with_times=bool(method.active_reviser))

    # A finished session keeps its result when its features or views are deleted, but not when more views are cached.
    truth = done.truth if done and supervised else ""
    views = done.views if done and method.uses_views else 0
    items = space.session(session).items() if supervised or method.uses_views else []
    if items and supervised:
        truth = digest(true_classes(session, items))
    if items and method.uses_views:
        views = max(views, space.views_of(items))
    step = Step(name, method.settings, seed, novel_only, k, images, "", truth, views)
    if method.active_reviser:
        step = replace(step, sites=sites, times=times)
    has_networks = method.active_reviser or method.settings["head"] == "mixture"
    return replace(step, weights=fitted_digest()) if has_networks else step


def _keyed(step: Step, session: int, key_before: str, reviews: list[Entry], done: Step | None) -> Step:
    """The key is a digest of all that decides the result. Stores hold it, so what goes into it must not change."""
    novel_only = step.novel_only and session > 0  # session 0 has no known classes, so it changes nothing there
    inputs = digest(
        key_before, step.images, step.method, step.settings, step.seed, novel_only, step.k, step.truth, step.views
    )
    if step.sites:
        inputs = digest(inputs, step.sites)
    if step.weights:
        inputs = digest(inputs, step.times, step.weights)
    if done:  # a decision made since it was finished applies after it, and is no reason to repeat it
        applied_then = [entry for entry in reviews if entry.number in done.reviews]
        if _key(inputs, applied_then) == done.key:
            reviews = applied_then
    return replace(step, key=_key(inputs, reviews), reviews=tuple(entry.number for entry in reviews))


def _first_given(requested: T | None, otherwise: T) -> T:
    return otherwise if requested is None else requested


def _key(inputs: str, reviews: Sequence[Entry]) -> str:
    decided = [(entry.number, entry.sessions, msgspec.to_builtins(entry.decisions)) for entry in reviews]
    return digest(inputs, decided)[:32]


def choose_run(
    planned: Run, base_name: str | None, base: Run | None, runs: Callable[[], Mapping[str, Run]], stem: str | None
) -> tuple[str, list[str]]:
    """The name of the run that the plan belongs to, and a note if that is not the ``base`` that it started from."""
    if base is None:
        return base_name or _name_for(planned, runs(), stem), []
    if base.space != planned.space or not base.steps:
        cause = f"it is on the space {base.space}"
    elif base.reviewed != planned.reviewed:
        cause = "it takes the review log over" if base.reviewed else "it leaves the review log aside"
    elif (session := _first_difference(planned.steps, base.steps)) is not None:
        cause = _explain_difference(session, planned.steps, base.steps)
    else:
        assert base_name is not None
        return base_name, []
    existing = runs()
    name = _name_for(planned, existing, stem)
    started = "went back to the run" if name in existing else "started a new run,"
    return name, [f"{started} {name}, and kept {base_name} as it is: {cause}"]


def _first_difference(planned: Sequence[Step], finished: Sequence[Step]) -> int | None:
    pairs = enumerate(zip(planned, finished, strict=False))
    return next((session for session, (new, old) in pairs if new.key != old.key), None)


def _explain_difference(session: int, planned: Sequence[Step], finished: Sequence[Step]) -> str:
    new, old = planned[session], finished[session]

    def terms(step: Step) -> dict[str, object]:
        flags = {"--method": step.method, "--seed": step.seed, "--k": _k_text(step.k), "--novel-only": step.novel_only}
        return {**flags, "--supervised": bool(step.truth), **_settings_today(step), "augmented views": step.views}

    for name, value in terms(old).items():
        if terms(new).get(name) != value and (session or name != "--novel-only"):
            cause = f"session {session} was run with {name} {value}, not {terms(new).get(name)}"
            if name == "--k" and len(planned) > len(finished):
                kept = ",".join(_k_text(step.k) for step in [*finished[1:], *planned[len(finished) :]])
                return f"{cause} (--k {kept} keeps it)"
            return cause
    if new.images == old.images and set(old.reviews) - set(new.reviews):
        return f"session {session} was run with a review decision that has been undone"
    if new.images == old.images and new.sites != old.sites:
        return f"the sites of session {session} have changed"
    if new.images == old.images and old.weights and new.times != old.times:
        return f"the times of session {session} have changed"
    if new.images == old.images and new.weights != old.weights:
        return f"session {session} was run by an earlier release, and its result is gone"
    changed = "images or labels" if (new.images, new.truth) != (old.images, old.truth) else "features"
    return f"the {changed} of session {session} have changed"


def _name_for(planned: Run, runs: Mapping[str, Run], stem: str | None) -> str:
    """A run named ``stem-N`` that the plan agrees with, or else the first such name that is free."""
    prefix = f"{stem[:55] if stem else 'run'}-"  # a name has at most 60 characters
    for name, run in runs.items():
        agrees = run.space == planned.space and _first_difference(planned.steps, run.steps) is None
        if agrees and run.reviewed == planned.reviewed and re.fullmatch(re.escape(prefix) + r"\d+", name):
            return name
    names = (f"{prefix}{number}" for number in count(2 if stem else 1))
    return next(name for name in names if name not in runs)


def _digests(space: Space, session: int, done: Step | None, *, with_times: bool) -> tuple[str, str, str]:
    """Of the session's images, of their sites, and of their times."""
    table = space.session(session)
    if table.exists:
        summary = table.summary()
        times = times_digest(table.items()) if with_times and summary.times is None else summary.times
        return summary.digest, summary.sites, times or ""
    if done:  # its features have been deleted, which later sessions do not mind
        return done.images, done.sites, done.times
    raise FacError(f"session {session} has no features; run fac extract or fac import with --session {session} first")


def class_counts(k: ClassCounts, last: int, sessions: Iterable[Sequence[Item]]) -> list[int | None]:
    """The count for each of sessions 0 to ``last``; None where there is none. Only "true" reads the ``sessions``."""
    if isinstance(k, str) and k == "true":
        classes = (set(true_classes(number, items)) - {""} for number, items in enumerate(sessions))
        totals = [len(so_far) for so_far in accumulate(classes, or_)]
        return [None, *np.diff(totals).tolist()]
    given = k.split(",") if isinstance(k, str) else np.array(k, object).reshape(-1).tolist()
    texts = ["auto" if value is None else str(value).strip().removesuffix(".0") for value in given]
    if not texts or not all(re.fullmatch(r"auto|[0-9]{1,9}", text) for text in texts):
        raise FacError(
            f"k cannot be {k!r}; give 'true', 'auto' or a whole number, or one for each session, as in 50,49,50"
        )
    if 1 < len(texts) < last:
        raise FacError(f"--k has {counted(len(texts), 'number')} for sessions 1 to {last}; give one, or one for each")
    return [None, *(None if text == "auto" else int(text) for text in (texts * last)[:last])]


def _k_text(k: int | None) -> str:
    return "auto" if k is None else str(k)
