"""Which run some planned steps belong to: the one that they started from, an earlier one, or a new one."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

from fac.runs.computing.plan import upgraded_settings
from fac.store.root import Store
from fac.store.runs import Run, Step


def choose_run(
    store: Store, planned: Run, base_name: str | None, base: Run | None, stem: str | None
) -> tuple[str, list[str]]:
    """Name the run that the plan belongs to, with a note if that is not the ``base`` that it started from."""
    if base is None:
        return base_name or _choose_name(planned, store.runs(), stem), []
    if base.space != planned.space:
        cause = f"it is on the space {base.space}"
    elif base.reviewed != planned.reviewed:
        cause = "it takes the review log over" if base.reviewed else "it leaves the review log aside"
    elif (session := _first_difference(planned.steps, base.steps)) is not None:
        cause = _explain_difference(session, planned.steps, base.steps)
    else:
        assert base_name is not None
        return base_name, []
    existing = store.runs()
    name = _choose_name(planned, existing, stem)
    started = "went back to the run" if name in existing else "started a new run,"
    return name, [f"{started} {name}, and kept {base_name} as it is: {cause}"]


def has_same_options(planned: Run, base: Run) -> bool:
    """Whether the two runs can differ only in their images and review decisions."""
    pairs = zip(planned.steps, base.all_steps, strict=False)
    return planned.reviewed == base.reviewed and all(_options(new) == _options(old) for new, old in pairs)


def _options(step: Step) -> dict[str, object]:
    flags = {"--method": step.method, "--seed": step.seed, "--k": _k_text(step.k), "--novel-only": step.novel_only}
    return {**flags, "--supervised": bool(step.truth), **upgraded_settings(step), "augmented views": step.views}


def _first_difference(planned: Sequence[Step], finished: Sequence[Step]) -> int | None:
    pairs = enumerate(zip(planned, finished, strict=False))
    return next((session for session, (new, old) in pairs if (new.key, new.is_gap) != (old.key, old.is_gap)), None)


def _explain_difference(session: int, planned: Sequence[Step], finished: Sequence[Step]) -> str:
    new, old = planned[session], finished[session]
    before, now = _options(old), _options(new)
    for name, wanted in now.items():
        is_new_digest = name.endswith(".code") and name not in before
        if wanted != before.get(name) and not is_new_digest and (session or name != "--novel-only"):
            # The old step may lack the setting, or have had this value as a default that an upgrade has replaced.
            if name in new.settings and old.settings.get(name, wanted) == wanted:
                return f"session {session} was run without --set {name}={wanted}"
            cause = f"session {session} was run with {name} {old.settings.get(name, before.get(name))}, not {wanted}"
            if name == "--k" and len(planned) > len(finished):
                kept = ",".join(_k_text(step.k) for step in [*finished[1:], *planned[len(finished) :]])
                return f"{cause} (--k {kept} keeps it)"
            return cause
    if dropped := [name for name in before if name not in now]:
        return f"session {session} was run with {dropped[0]} {before[dropped[0]]}"
    if new.images == old.images and (set(old.reviews) - set(new.reviews) or old.without != new.without):
        return f"session {session} was run with a review decision that no longer holds"
    if new.images == old.images and new.sites != old.sites:
        return f"the sites of session {session} have changed"
    if new.images == old.images and old.weights and new.times != old.times:
        return f"the times of session {session} have changed"
    if new.images == old.images and (new.weights, new.settings) != (old.weights, old.settings):
        return f"session {session} was run by an earlier release, and has to be computed again"
    changed = "images or labels" if (new.images, new.truth) != (old.images, old.truth) else "features"
    return f"the {changed} of session {session} have changed"


def _choose_name(planned: Run, runs: Mapping[str, Run], stem: str | None) -> str:
    """Choose a run named ``stem-N`` that the plan agrees with, or else the first such name that is free."""
    prefix = f"{stem[:55] if stem else 'run'}-"  # a name has at most 60 characters
    for name, run in runs.items():
        agrees = run.space == planned.space and _first_difference(planned.steps, run.steps) is None
        if agrees and run.reviewed == planned.reviewed and re.fullmatch(re.escape(prefix) + r"\d+", name):
            return name
    names = (f"{prefix}{number}" for number in count(2 if stem else 1))
    return next(name for name in names if name not in runs)


def _k_text(k: int | None) -> str:
    return "auto" if k is None else str(k)
