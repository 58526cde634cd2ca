from dataclasses import dataclass

import numpy as np

from fac.compute.engines import choose_engine
from fac.core.classes import true_classes
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import TEST, StrPath
from fac.evaluation.figures import Figures, figures_of, leak_notes, with_truth
from fac.evaluation.probe import Probe, Prober
from fac.evaluation.scoring import Matching
from fac.learner.classification import classify
from fac.runs.finished_run import FinishedRun
from fac.runs.loader import Loader
from fac.store.root import DEFAULT_STORE


@dataclass(frozen=True)
class Evaluation(Figures):
    run: str
    session: int
    probes: list[Probe]  # after each session, where they were asked for
    notes: list[str]


def evaluate(
    session: int | None = None,
    *,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    matching: Matching = "auto",
    probe: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Evaluation:
    """Score a run on the store's test set after each session up to ``session``. `score` explains ``matching``.

    ``probe`` also measures the features themselves after each session, by k-means and a linear classifier.
    """
    finished = FinishedRun(store, run)
    last, space, method = finished.session_number(session), finished.space, finished.method()
    test = space.session(TEST)
    test_items, truth, assigned, notes = with_truth(test.items()), [], [], []
    final = finished.history(last + 1)
    for number in range(last + 1):
        truth.append(true_classes(number, final.items(number)))
        assigned.append(final.assignments.select(number).categories)
        if unknown := truth[-1].count(""):
            notes.append(f"session {number} has {counted(unknown, 'image')} without a true class")

    loader = Loader(finished.store, space, method.trainer.tune, device, progress)
    images, predicted, probes = loader.images(test_items, test.features(test_items)), [], []
    every = [item for table in space.sessions() if table.key != TEST for item in table.items()] if probe else []
    prober = Prober(space, loader, every, test_items, choose_engine(device)) if probe else None
    with progress("Evaluating", last + 1, "sessions") as advance:
        history, successors = (
            finished.history(0),
            np.array([*map(final.assignments.successor, range(final.assignments.issued))]),
        )
        for number in range(last + 1):
            model = finished.model(history.reach(finished.steps, number + 1), device)
            predicted.append(successors[classify(method, model, images.under(model.backbone).features).categories])
            probes += [prober(method, model)] if prober else []
            advance(1)
    if final.decided:
        notes.append(f"these figures include {counted(final.decided, 'review decision')}; fac sweep ignores review")
        # Review moves images into categories of later sessions.
        matching = "pooled" if matching == "auto" else matching
    figures = figures_of(truth, assigned, [item.truth for item in test_items], predicted, matching)
    if left_out := test.summary().images - figures.test_images:
        notes.append(f"left out: {counted(left_out, 'test image')} of no class in sessions 0 to {last}")
    if finished.steps[-1].truth:
        notes.append("this run is supervised: it took the true classes as labels")
    elif any(step.k is not None for step in finished.steps[: last + 1]):
        notes.append("this run was given class counts")
    notes += leak_notes(space, space.session(0).items())
    return Evaluation(**vars(figures), run=finished.name, session=last, probes=probes, notes=notes)
