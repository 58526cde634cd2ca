"""Planning a run: the options, the digests and the key of each session's step."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import or_

import numpy as np

from fac.core.classes import true_classes
from fac.core.decisions import Heading
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import Item
from fac.methods.mixture.network import fitted_digest
from fac.methods.presets import DEFAULT_METHOD, DEFINITION, Method, Settings, build_method, is_users
from fac.methods.upgrades import add_new_settings, upgrade_settings
from fac.runs.decided.log import Log
from fac.store.root import Store
from fac.store.runs import Step
from fac.store.spaces import Space

# The number of new classes: one for all sessions, or one for each from session 1. "auto" estimates it,
# and "true" counts the true classes.
ClassCounts = int | str | Sequence[int | str | None]


@dataclass(frozen=True)
class Request:
    """The options of `discover`. None means "as the run has it", or else the default."""

    method: str | None = None
    seed: int | None = None
    novel_only: bool | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    k: ClassCounts | None = None
    supervised: bool | None = None


class Planner:
    def __init__(self, request: Request, store: Store, space: Space, log: Log) -> None:
        self._request, self._store, self._space, self._log = request, store, space, log
        self._suspended = sorted(log.class_disputes().suspended)
        self._methods: dict[str, Method] = {}  # a long run's sessions mostly share one

    def plan_steps(self, earlier: Sequence[Step], last: int) -> tuple[Step, ...]:
        """Plan sessions 0 to ``last``. Open options are as in the ``earlier`` steps, or else as in the step before."""
        sessions = (self._space.session(number).items() for number in range(last + 1))
        counts = None if self._request.k is None else class_counts(self._request.k, last, sessions)
        key_before = self._space.origin().digest()
        steps: list[Step] = []
        for session in range(last + 1):
            done = earlier[session] if session < len(earlier) else None
            inherited_k = done.k if done else None
            template = done or (steps[-1] if steps else None)
            step = self._choose_options(session, counts[session] if counts else inherited_k, done, template)
            step = self._add_digests(step, session, done)
            if step.is_gap:
                step = replace(step, key=key_before)
            else:
                is_finished = done and done.key and (not session or earlier[session - 1].key == key_before)
                step = self._keep_or_key(step, done if is_finished else None, steps, key_before)
            steps.append(step)
            key_before = step.key
        return tuple(steps)

    def _choose_options(self, session: int, k: int | None, done: Step | None, template: Step | None) -> Step:
        """``done`` is the session as it was run before, and ``template`` the step that it inherits from."""
        request = self._request
        name = request.method or (template.method if template else DEFAULT_METHOD)
        same_method = template if template and template.method == name else None
        method = self._build_method(name, same_method.settings if same_method else {})
        inherited_seed = template.seed if template else 0
        seed = int(inherited_seed if request.seed is None else request.seed)
        novel_only = _inherited_novel_only(same_method, method) if request.novel_only is None else request.novel_only
        supervised = bool(same_method and same_method.truth) if request.supervised is None else request.supervised

        # A finished session keeps its result when its features or views are deleted, but not when it gains views.
        truth = done.truth if done and supervised else ""
        views = done.views if done and method.uses_views else 0
        items = self._space.session(session).items() if supervised or method.uses_views else []
        if items and supervised:
            truth = digest(true_classes(session, items))
        if items and method.uses_views:
            views = max(views, self._space.views_of(items))
        weights = fitted_digest() if method.active_reviser or method.settings["head"] == "mixture" else ""
        return Step(name, method.settings, seed, novel_only, k, "", "", truth, views, weights=weights)

    def _add_digests(self, step: Step, session: int, done: Step | None) -> Step:
        """Add the digests of the session's images and, if the method uses them, of their sites and times."""
        table = self._space.session(session)
        if table.exists:
            summary = self._store.index.summary(table)
            images, sites, times = summary.digest, summary.sites, summary.times or ""
        elif table.is_removed:
            return step
        elif done:  # its features have been deleted, which later sessions do not mind
            images, sites, times = done.images, done.sites, done.times
        else:
            raise FacError(
                f"session {session} has no features; run fac extract or fac import with --session {session} first"
            )
        if self._build_method(step.method, step.settings).active_reviser:
            return replace(step, images=images, sites=sites, times=times)
        return replace(step, images=images)

    def _keep_or_key(self, step: Step, done: Step | None, before: Sequence[Step], key_before: str) -> Step:
        """Keep the key of the finished step ``done`` if its result still holds, and otherwise make a new one."""
        is_first = all(each.is_gap for each in before)
        pending = [] if is_first else self._log.pending(before)
        if done:
            # A decision made since it was finished applies after it, and is no reason to repeat it.
            learnt = [entry for entry in pending if entry.number in done.reviews]
            as_then = _as_it_was_run(step, done) if done in self._store.results else step
            again = self._add_key(as_then, key_before, learnt, is_first=is_first)
            # Earlier formats made the key of other facts about the entries.
            if again.key == done.key or (done.reviews and replace(again, key=done.key) == done):
                return replace(again, key=done.key)
        return self._add_key(step, key_before, pending, is_first=is_first)

    def _add_key(self, step: Step, key_before: str, reviews: list[Heading], *, is_first: bool) -> Step:
        """The key is a digest of all that decides the result. Stores hold it, so what goes into it must not change."""
        novel_only = step.novel_only and not is_first  # that session has no known classes, so it changes nothing there
        inputs = digest(
            key_before, step.images, step.method, step.settings, step.seed, novel_only, step.k, step.truth, step.views
        )
        if step.sites:
            inputs = digest(inputs, step.sites)
        if step.weights:
            inputs = digest(inputs, step.times, step.weights)
        numbers = tuple(entry.number for entry in reviews)
        without = tuple(decision for decision in self._suspended if decision[0] in numbers)
        key = digest(inputs, [*(entry.uid for entry in reviews), *without])[:32]
        return replace(step, key=key, reviews=numbers, without=without)

    def _build_method(self, name: str, inherited: Settings) -> Method:
        key = repr((name, inherited))
        if key not in self._methods:
            self._methods[key] = build_method(name, upgrade_settings(name, inherited), self._request.settings)
        return self._methods[key]


def _as_it_was_run(step: Step, done: Step) -> Step:
    """Give a step the networks and defaults of ``done`` if only an upgrade changed those, which repeats nothing."""
    is_same = (step.settings, step.weights) == (done.settings, done.weights)
    if is_same or step.method != done.method or step.settings != upgraded_settings(done):
        return step
    sites, times = step.sites if step.weights else done.sites, step.times if done.weights else ""
    return replace(step, settings=done.settings, weights=done.weights, sites=sites, times=times)


def upgraded_settings(step: Step) -> Settings:
    upgraded = upgrade_settings(step.method, step.settings)
    return add_new_settings(upgraded) if upgraded == step.settings else build_method(step.method, upgraded).settings


def _inherited_novel_only(step: Step | None, method: Method) -> bool:
    """Inherit the step's flag, unless the user has since redefined the method, or added or removed a splitter."""
    if step is None or step.settings.get(DEFINITION) != method.settings.get(DEFINITION):
        return method.novel_only
    has_same_splitter = is_users(step.settings, "splitter") == is_users(method.settings, "splitter")
    return step.novel_only if has_same_splitter else method.novel_only


def class_counts(k: ClassCounts, last: int, sessions: Iterable[Sequence[Item]]) -> list[int | None]:
    """Return the count for each of sessions 0 to ``last``, or None. Only "true" reads the ``sessions``."""
    if isinstance(k, str) and k == "true":
        classes = (set(true_classes(number, items) if items else ()) - {""} for number, items in enumerate(sessions))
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
