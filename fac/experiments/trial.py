"""One variant at one seed, in two stages: all that comes before the head, which trials share, and the head."""

import time
from dataclasses import dataclass, field

import numpy as np

from fac import __version__
from fac.compute.engines import choose_engine
from fac.core.classes import given_labels
from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.progress import silent
from fac.core.text import session_notes
from fac.core.types import State
from fac.evaluation.figures import Figures, figures_of
from fac.evaluation.probe import Probe, Prober
from fac.evaluation.scoring import Matching
from fac.experiments.grid import Variant
from fac.experiments.streams import Stream
from fac.learner.classification import classify_prepared, prepared
from fac.learner.model import Model
from fac.learner.pipeline import learn_head
from fac.learner.stages.group import Lesson, prepare_lesson
from fac.methods.memory.replay_cache import Shelf
from fac.methods.presets import Method, build_method
from fac.methods.protocols import Context
from fac.runs.loader import Loader, check_tunable
from fac.runs.plan import class_counts
from fac.store.root import Store


@dataclass(frozen=True)
class Plan:
    """All that decides a trial's first stage. The head of its method does not."""

    stream: Stream
    method: Method
    seed: int
    counts: list[int | None]
    novel_only: bool
    supervised: bool
    probe: bool

    @property
    def views(self) -> list[int]:
        return self.stream.views if self.method.uses_views else [0] * len(self.counts)

    def stage_key(self) -> str:
        settings = {name: value for name, value in self.method.settings.items() if name.partition(".")[0] != "head"}
        choices = self.seed, self.counts, self.novel_only, self.supervised, self.probe, self.views
        return digest(__version__, self.stream.digest, settings, *choices)[:32]

    def trial_key(self, matching: Matching) -> str:
        return digest(self.stage_key(), self.method.settings, matching)[:32]


@dataclass(frozen=True)
class Stage:
    lessons: list[Lesson]
    test_rows: list[np.ndarray]  # as the model after each session sees them
    truth: list[list[str]]
    test_truth: list[str]
    probes: list[Probe]
    notes: list[list[str]]
    seconds: float
    shelf: Shelf = field(default_factory=Shelf)


@dataclass(frozen=True)
class TrialResult:
    figures: Figures
    probes: list[Probe]
    notes: list[str]
    seconds: float  # of both stages, shared or not


def plan_trial(variant: Variant, seed: int, stream: Stream, *, probe: bool) -> Plan:
    method, last = build_method(variant.method, variant.settings), len(stream.sessions) - 1
    check_tunable(stream.space, method.trainer.tune)
    counts = class_counts("auto" if variant.k is None else variant.k, last, stream.sessions)
    if str(variant.k).count(",") >= max(last, 1):
        raise FacError(f"k is {variant.k}, but the last session is {last}; give one number, or one for each from 1")
    novel_only = method.novel_only if variant.novel_only is None else variant.novel_only
    return Plan(stream, method, seed, counts, novel_only, variant.supervised, probe)


def run_stage(plan: Plan, store: Store, device: str) -> Stage:
    start, stream, method, engine = time.perf_counter(), plan.stream, plan.method, choose_engine(device)
    space, model = stream.space, Model()
    loader = Loader(store, space, method.trainer.tune, engine.device, silent)
    test = loader.images(stream.test, space.features(stream.test))
    every = [item for items in stream.sessions for item in items]
    prober = Prober(space, loader, every, stream.test, engine) if plan.probe else None
    lessons, probes, notes, test_rows = [], [], [], list[np.ndarray]()
    for session, (items, k, views) in enumerate(zip(stream.sessions, plan.counts, plan.views, strict=True)):
        labels = given_labels(items, supervised=plan.supervised)
        images, context = loader.images(items, space.features(items), views), Context(plan.seed, session, engine)
        if plan.novel_only and any(stream.classes[session] & earlier for earlier in stream.classes[:session]):
            context.note("known classes return, and the method assumes that none do; novel_only = false tells it")
        groups = [item.group for item in items]
        lessons.append(
            prepare_lesson(method, model, images, labels, groups, k=k, novel_only=plan.novel_only, context=context)
        )
        model = lessons[-1].model
        is_same = session and not model.trainer
        test_rows.append(test_rows[-1] if is_same else prepared(method, model, test.under(model.backbone).features))
        probes += [prober(method, model)] if prober else []
        notes.append(context.notes)
    test_truth = [item.truth for item in stream.test]
    return Stage(lessons, test_rows, stream.truth, test_truth, probes, notes, time.perf_counter() - start)


def run_head(stage: Stage, method: Method, seed: int, matching: Matching, device: str) -> TrialResult:
    start, engine = time.perf_counter(), choose_engine(device)
    head: State = {}
    assigned, predicted, notes, met = [], [], [], set[str]()
    for session, (lesson, rows) in enumerate(zip(stage.lessons, stage.test_rows, strict=True)):
        context = Context(seed, session, engine, notes=list(stage.notes[session]), shelf=stage.shelf)
        model, assignment = learn_head(method, lesson, head, context)
        head, met = model.head, met.union(stage.truth[session])
        # Classes that are still to come are not scored yet.
        due, guesses = np.array([name in met for name in stage.test_truth]), np.full(len(rows), -1)
        guesses[due] = classify_prepared(method, model, rows[due]).categories
        assigned.append(assignment.categories)
        predicted.append(guesses)
        notes.append(context.notes)
    figures = figures_of(stage.truth, assigned, stage.test_truth, predicted, matching)
    return TrialResult(figures, stage.probes, session_notes(notes), stage.seconds + time.perf_counter() - start)
