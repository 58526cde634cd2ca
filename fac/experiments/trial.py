"""One variant at one seed: the stages before the head, which trials share, and then its own head."""

import time
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fac.compute.engines import choose_engine
from fac.core.classes import given_labels
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.files import file_digest
from fac.core.groups import item_groups
from fac.core.progress import silent
from fac.core.text import session_notes
from fac.core.types import State, item_times
from fac.core.version import __version__
from fac.evaluation.figures import READS_EARLIER_FEATURES, Figures, score_run
from fac.evaluation.probe import Probe, Prober
from fac.evaluation.scoring import Matching
from fac.experiments.grid import Variant
from fac.experiments.streams import Stream
from fac.learner.assignment_table import AssignmentTable
from fac.learner.classification import assign, embed_features
from fac.learner.fit_head import PseudoLabelledSession, fit_head
from fac.learner.model import Model
from fac.learner.pipeline import run_session
from fac.learner.schedules import Postponed
from fac.learner.session import Batch
from fac.methods.memory.replay_cache import ReplayCache
from fac.methods.presets import Method, build_method, role_of
from fac.methods.protocols import Head
from fac.runs.computing.loader import Loader, check_tunable
from fac.runs.computing.plan import class_counts

_UNSHARED = ("head", "method")  # the settings that no stage before the head reads
_COMPUTING = ("backbone", "compute", "evaluation", "learner", "methods")  # the folders whose code decides a trial


@dataclass(frozen=True)
class Plan:
    """All that decides a trial."""

    stream: Stream
    matching: Matching
    method: Method
    seed: int
    counts: list[int | None]  # k, for each session
    novel_only: bool
    supervised: bool
    probe: bool

    @property
    def views(self) -> list[int]:
        return self.stream.views if self.method.uses_views else [0] * len(self.counts)

    @cached_property
    def shared_key(self) -> str:
        """It is equal for the trials that differ only in their heads."""
        settings = {name: value for name, value in self.method.settings.items() if role_of(name) not in _UNSHARED}
        choices = self.seed, self.counts, self.novel_only, self.supervised, self.probe, self.views
        return digest(__version__, _hash_code(), self.stream.digest, self.matching, settings, *choices)[:32]

    @cached_property
    def key(self) -> str:
        return digest(self.shared_key, self.method.settings)[:32]


@dataclass(frozen=True)
class SharedStages:
    """What a trial has computed before its head. Each list has an entry for each session."""

    sessions: list[PseudoLabelledSession]
    test_features: list[np.ndarray]  # as the model after that session sees them
    truth: list[list[str]]
    probes: list[Probe]  # where they were asked for
    notes: list[list[str]]
    test_truth: np.ndarray
    matching: Matching
    reads_earlier_features: bool
    seconds: float
    replay_cache: ReplayCache = field(default_factory=ReplayCache)


@dataclass(frozen=True)
class TrialResult:
    figures: Figures
    probes: list[Probe]
    notes: list[str]
    seconds: float  # of all its stages, shared or not


def plan_trial(variant: Variant, seed: int, stream: Stream, matching: Matching, *, probe: bool) -> Plan:
    method = build_method(variant.method, variant.settings)
    check_tunable(stream.space, method.trainer.tune)
    last = len(stream.sessions) - 1
    counts = class_counts("auto" if variant.k is None else variant.k, last, stream.sessions)
    if str(variant.k).count(",") >= max(last, 1):
        raise FacError(f"k is {variant.k}, but the last session is {last}; give one number, or one for each from 1")
    novel_only = method.novel_only if variant.novel_only is None else variant.novel_only
    return Plan(stream, matching, method, seed, counts, novel_only, variant.supervised, probe)


def run_shared_stages(plan: Plan, device: str) -> SharedStages:
    start = time.perf_counter()
    stream, method, space = plan.stream, plan.method, plan.stream.space
    engine = choose_engine(device)
    loader = Loader(stream.store, space, method.trainer.tune, engine.device, silent)
    test = loader.images(stream.test, space.features(stream.test))
    training_items = [item for items in stream.sessions for item in items]
    prober = Prober(space, loader, training_items, stream.test, engine) if plan.probe else None

    model, schedule = Model(), Postponed()
    test_features: list[np.ndarray] = []
    probes = []
    for session, items in enumerate(stream.sessions):
        images = loader.images(items, space.features(items), plan.views[session])
        batch = Batch(
            session=session,
            images=images,
            labels=given_labels(items, supervised=plan.supervised),
            groups=item_groups(items),
            sites=[item.site for item in items],
            k=plan.counts[session],
            novel_only=plan.novel_only,
            seed=plan.seed,
            times=item_times(items),
            p_animal=space.p_animal(items, images.features),
        )
        model = run_session(method, model, batch, engine, schedule)
        if session and not method.trains:
            test_features.append(test_features[-1])
        else:
            test_features.append(embed_features(method, model, test.with_weights(model.backbone).features))
        if prober:
            probes.append(prober(method, model))

    return SharedStages(
        sessions=schedule.sessions,
        test_features=test_features,
        truth=stream.truth,
        probes=probes,
        notes=[_check_assumptions(plan, session) for session in range(len(stream.sessions))],
        test_truth=np.array([item.truth for item in stream.test]),
        matching=plan.matching,
        reads_earlier_features=method.active_reviser is not None,
        seconds=time.perf_counter() - start,
    )


def run_head(shared: SharedStages, head: Head) -> TrialResult:
    start = time.perf_counter()
    state: State = {}
    classes_so_far: set[str] = set()
    table, predicted, notes = AssignmentTable(), [], []
    for number, session in enumerate(shared.sessions):
        result = fit_head(head, replace(session, model=replace(session.model, head=state)), shared.replay_cache)
        state = result.model.head
        table.add_session(result.assignment, result.reassignments, result.model.issued)
        notes.append(shared.notes[number] + result.notes)

        # Classes that are still to come are not scored yet.
        classes_so_far.update(shared.truth[number])
        is_scored = np.isin(shared.test_truth, list(classes_so_far))
        guesses = np.full(len(is_scored), -1)
        guesses[is_scored] = assign(head, result.model, shared.test_features[number][is_scored]).categories
        predicted.append(guesses)
    figures = score_run(shared.truth, table, shared.test_truth.tolist(), predicted, shared.matching)
    remarks = [READS_EARLIER_FEATURES] * shared.reads_earlier_features + session_notes(notes)
    return TrialResult(figures, shared.probes, remarks, shared.seconds + time.perf_counter() - start)


def _check_assumptions(plan: Plan, session: int) -> list[str]:
    """Note where the true classes, which the method does not see, contradict what it assumes."""
    classes = plan.stream.classes
    if plan.novel_only and any(classes[session] & earlier for earlier in classes[:session]):
        return ["known classes return, and the method assumes that none do; novel_only = false tells it"]
    return []


@cache
def _hash_code() -> str:
    """Hash fac's own code, so that no result outlives a change to it. A user's code is among the method's settings."""
    folders = [Path(__file__).parents[1] / folder for folder in _COMPUTING]
    paths = [path for folder in folders for kind in ("*.py", "*.json") for path in sorted(folder.rglob(kind))]
    return digest(list(map(file_digest, [*paths, Path(__file__)])))
