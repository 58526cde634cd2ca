"""``fac evaluate``: a run's figures on the store's test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from fac.compute.engines import choose_engine
from fac.core.classes import true_classes
from fac.core.errors import FacError
from fac.core.frames import data_frame, html_table
from fac.core.progress import Progress, silent
from fac.core.text import counted, fold_name
from fac.core.types import TEST, Item, StrPath
from fac.evaluation.figures import READS_EARLIER_FEATURES, Figures, score_run, select_test_images
from fac.evaluation.leakage import check_leakage
from fac.evaluation.probe import Probe, Prober
from fac.evaluation.provenance import Provenance, record_provenance
from fac.evaluation.scoring import Matching
from fac.learner.frames import classify_images
from fac.runs.computing.loader import Loader
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.history import History
from fac.runs.empty_class import empty_category
from fac.runs.finished_run import FinishedRun
from fac.store.root import DEFAULT_STORE

OWN_IMAGES = "there is no test set, so the sessions' own unlabelled images were scored, as they are exported"


@dataclass(frozen=True)
class Evaluation(Figures):
    run: str
    session: int
    probes: list[Probe]  # after each session, where they were asked for
    notes: list[str]
    provenance: Provenance
    rightly_named: float  # of the images that `last` is on: those in a category that bears the name of their class
    wrongly_named: float  # and in one that bears another. The rest are in categories without a name.

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each session. ``on_session_N`` is the accuracy on N's classes."""
        return data_frame(*self._tabulate())

    def _repr_html_(self) -> str:
        headline = {"Last": self.last, "Old": self.old, "New": self.new, "Forgetting": self.forgetting}
        headline |= {"Rightly named": self.rightly_named, "Wrongly named": self.wrongly_named}
        figures = ", ".join(f"{title} {value:.1f}" for title, value in headline.items() if value is not None)
        return html_table(f"Run {self.run}, in percent: {figures}", *self._tabulate(), self.notes)

    def _tabulate(self) -> tuple[list[str], list[list[object]]]:
        sessions = range(len(self.overall))
        columns: dict[str, Sequence[object]] = {
            "session": sessions,
            "found": [None, *self.found],
            "true": [None, *self.true],
            "assigned": self.assigned,
            "overall": self.overall,
        }
        for first in sessions:
            columns[f"on_session_{first}"] = [row[first] if first < len(row) else None for row in self.matrix]
        if self.probes:
            columns["kmeans"] = [probe.kmeans for probe in self.probes]
            columns["linear"] = [probe.linear for probe in self.probes]
        return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def evaluate(
    session: int | None = None,
    *,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    matching: Matching = "auto",
    probe: bool = False,
    weights: StrPath | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Evaluation:
    """Score a run on the store's test set after each session up to ``session``. `score` explains ``matching``.

    Without a test set, the sessions' own images that have a true class are scored, as `export` gives them.

    ``probe`` also measures the features themselves after each session, by k-means and a linear classifier.
    ``weights`` is as in `discover`. A backbone that was adapted on new classes, or on test images, is refused.
    """
    finished = FinishedRun(store, run)
    if weights is not None:
        from fac.extraction.encoders import relocate_weights

        with finished.store.writing():
            relocate_weights(finished.space, Path(weights))
    last = finished.session_number(session)
    caveats = finished.caveats(range(last + 1), is_whole=session is None)
    space, final = finished.space, finished.history(last + 1)
    sessions = [final.items(number) for number in range(last + 1)]
    test = space.session(TEST)
    has_test_set = test.exists or probe or not any(item.truth for item in final.items())
    if has_test_set:
        scored = select_test_images(test.items())
        truth = [[] if step.is_gap else true_classes(n, sessions[n]) for n, step in enumerate(final.steps)]
        notes = caveats + check_leakage(space, sessions, scored)
        predicted, probes = _predict_after_each_session(finished, final, scored, device, probe, progress)
    else:
        is_scored = np.array([bool(item.truth and not item.label) for item in final.items()])
        if not (scored := list(compress(final.items(), is_scored))):
            raise FacError("every image with a true class has a label too; add a test set with fac extract --test")
        truth = [[item.truth or item.label for item in items] for items in sessions]
        notes = [*caveats, OWN_IMAGES, *check_leakage(space, sessions, scored)]
        predicted, probes = [final.assignments.categories[is_scored]], []

    if final.decision_count and matching == "auto":  # review moves images into categories of later sessions
        matching = "pooled"
    scored_truth = [item.truth for item in scored]
    figures = score_run(
        truth, final.assignments, scored_truth, predicted, matching, is_reviewed=bool(final.decision_count)
    )
    if not has_test_set:  # only the newest assignments were scored, so nothing can be said of earlier ones
        figures = replace(figures, forgetting=None, m_f=None, m_d=None)
    left_out = test.summary().images - figures.test_images if has_test_set else 0
    notes += _make_notes(finished, truth, final.decision_count, left_out)
    step, parts = final.steps[-1], [*sessions, scored if has_test_set else []]
    provenance = record_provenance(space, parts, step.method, step.settings, [step.seed])
    right, wrong = _score_names(truth, final.assignments, scored_truth, predicted[-1])
    return Evaluation(
        **vars(figures),
        run=finished.name,
        session=last,
        probes=probes,
        notes=notes,
        provenance=provenance,
        rightly_named=right,
        wrongly_named=wrong,
    )


def _predict_after_each_session(
    finished: FinishedRun,
    final: History,
    test: list[Item],
    device: str,
    probe: bool,
    progress: Progress,
) -> tuple[list[np.ndarray], list[Probe]]:
    """Classify the test set with each session's model and, if asked, probe its features."""
    space, history, prober = finished.space, finished.history(0), None
    loader = Loader(finished.store, space, finished.method().trainer.tune, device, progress)
    images = loader.images(test, space.session(TEST).features(test))
    if probe:
        training_items = [item for table in space.sessions() if table.key != TEST for item in table.items()]
        prober = Prober(space, loader, training_items, test, choose_engine(device))
    predicted, probes = [], []
    with progress("Evaluating", len(final.steps), "sessions") as advance:
        first = next(number for number, step in enumerate(final.steps) if not step.is_gap)
        for number in range(first, len(final.steps)):
            model = finished.model(history.advance(finished.steps, number + 1), device)
            features, empty = images.with_weights(model.backbone).features, empty_category(space, history, model)
            predicted.append(classify_images(finished.method(history), model, test, features, empty).categories)
            if prober:
                probes.append(prober(finished.method(), model))
            advance(1)
    return predicted, probes


def _score_names(
    truth: Sequence[Sequence[str]], assignments: Assignments, test_truth: Sequence[str], predicted: np.ndarray
) -> tuple[float, float]:
    """Return the percentages of images with the right name, and with a wrong one. A matching would hide those."""
    classes = set().union(*truth)
    pairs = zip(assignments.successors(predicted).tolist(), test_truth, strict=True)
    scored = [(assignments.labels[category], true) for category, true in pairs if true in classes]
    right = sum(fold_name(name) == fold_name(true) for name, true in scored)
    named = sum(bool(name) for name, _ in scored)
    return 100 * right / len(scored), 100 * (named - right) / len(scored)


def _make_notes(finished: FinishedRun, truth: Sequence[list[str]], decisions: int, left_out: int) -> Iterator[str]:
    """Say what a reader must know before comparing these figures with others."""
    for number, classes in enumerate(truth):
        if unknown := classes.count(""):
            yield f"session {number} has {counted(unknown, 'image')} without a true class"
    if finished.method().active_reviser:
        yield f"this method {READS_EARLIER_FEATURES}"
    if decisions:
        yield f"these figures include {counted(decisions, 'review decision')}; fac sweep ignores review"
    if left_out:
        yield f"left out: {counted(left_out, 'test image')} of no class in sessions 0 to {len(truth) - 1}"
    if finished.steps[-1].truth:
        yield "this run is supervised: it took the true classes as labels"
    elif any(step.k is not None for step in finished.steps[: len(truth)]):
        yield "this run was given class counts"
