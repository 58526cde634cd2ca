"""Measure what answered questions gain, with answers simulated from the true classes, and print Markdown tables.

python tools/bench_questions.py FOLDER [--validation] [--seeds 3]

FOLDER is as for bench_discovery.py, and also has a camera's trap.npz, as for bench_drift.py. Every answer is read off
the true class of the one or two images that are asked about.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import streams
from bench_discovery import print_table
from bench_drift import surveys
from joblib import Parallel, delayed
from streams import Stream
from studies import Figures

import fac
from fac.compute.vectors import l2_normalise

SETS = ("cub", "cars", "cifar100", "tiny", "plankton")
ANSWERS_FOR_A_CAMERA = 40  # other streams have one for each class
WRONG_SHARE = 0.1
RANDOM_DRAWS = 20


class Person:
    """Knows each image's class, and gives a share of the answers wrongly."""

    def __init__(self, stream: Stream, wrong_share: float = 0, seed: int = 0) -> None:
        self._truth = [batch.truth for batch in stream.sessions]
        self._classes = np.unique(np.concatenate(self._truth))
        self._wrong_share = wrong_share
        self._random = np.random.default_rng(seed)

    def name(self, true_class: int) -> int:
        return self._random.choice(self._classes[self._classes != true_class]) if self._errs() else true_class

    def review(self, store: Path, answers: int, kind: str | None = None) -> float:
        """Returns how many images the queue expected the answers to put right."""
        review, expected = fac.Review(store=store), 0.0
        for _ in range(answers):
            for question in review.questions(1, kind=kind):
                expected += question.worth
                shown = self._class_of(question.image)
                if question.other is None:
                    review.answer(question, str(self.name(shown)))
                else:
                    review.answer(question, bool(shown == self._class_of(question.other)) != self._errs())
        return expected

    def _errs(self) -> bool:
        return bool(self._random.random() < self._wrong_share)

    def _class_of(self, image: tuple[int, str]) -> int:
        session, row = image
        return self._truth[session][int(row)]


def is_misnamed(store: Path, session: int | str = "all") -> np.ndarray:
    """Of each image without a label, whether it does not bear its true name."""
    rows = fac.export(session, store=store).rows
    return np.array([row.name != row.columns["truth"] for row in rows if row.status != "labelled"])


def by_random_labels(stream: Stream, answers: int, wrong_share: float, seed: int) -> float:
    """The share misnamed where random images are named, and each image takes the name of the nearest that has one."""
    first, *later = stream.sessions
    rest = sum(later[1:], later[0])
    person = Person(stream, wrong_share, seed)
    drawn = np.random.default_rng([seed, 1]).permutation(len(rest.truth))[:answers]
    names = np.r_[first.truth, [person.name(true_class) for true_class in rest.truth[drawn]]]
    nearest = (rest.features @ l2_normalise(np.r_[first.features, rest.features[drawn]]).T).argmax(1)
    return float(np.mean(names[nearest] != rest.truth))


def after_answers(stream: Stream, answers: int, seeds: int) -> Figures:
    figures: Figures = {"Answers": answers}
    with tempfile.TemporaryDirectory() as folder:
        found = Path(folder, "found")
        found.mkdir()
        streams.imported(stream, found)
        fac.discover(store=found)
        for title, wrong_share, trials in [("", 0, 1), (", some wrong", WRONG_SHARE, seeds)]:
            at_random = np.mean([by_random_labels(stream, answers, wrong_share, seed) for seed in range(RANDOM_DRAWS)])
            left = []
            for seed in range(trials):
                store = shutil.copytree(found, Path(folder, f"{wrong_share}-{seed}"))
                expected = Person(stream, wrong_share, seed).review(store, answers)
                left.append(is_misnamed(store).mean())
            figures |= {f"Random{title}": 100 * at_random, f"Queue{title}": 100 * np.mean(left)}
            if not wrong_share:
                gain = {"Expected": expected, "Put right": is_misnamed(found).sum() - is_misnamed(store).sum()}
    return figures | gain


def on_arrival(stream: Stream, answers: int) -> Figures:
    """Of the images from session 2 on whose class has come before, the share misnamed before their own review."""
    each = answers // (len(stream.sessions) - 1)
    ways = {"No review": (0, None), "Names alone": (each, "name"), "Queue": (each, None)}
    figures: Figures = {"Answers a session": each}
    for way, (count, kind) in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            store, misnamed = Path(folder), []
            truth = streams.imported(stream, store)
            for session in range(1, len(truth)):
                fac.discover(session, store=store)
                if session > 1:
                    misnamed += is_misnamed(store, session)[
                        np.isin(truth[session], np.hstack(truth[:session]))
                    ].tolist()
                Person(stream).review(store, count, kind)
        figures[way] = 100 * np.mean(misnamed)
    return figures


def cases(folder: Path, *, validation: bool) -> Iterator[tuple[str, Stream, int]]:
    for name, stream in surveys(folder / "trap.npz"):
        if stream.sessions[0].groups is not None:
            yield name, stream, ANSWERS_FOR_A_CAMERA
    for shape in (streams.pooled, streams.few):
        for name in SETS:
            stream = shape(streams.Data.load(folder / f"{name}.npz", validation=validation))
            classes = len(np.unique(np.hstack([batch.truth for batch in stream.sessions])))
            yield f"{name}, {shape.__name__}", stream, classes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true", help="leave out the training rows that tuning tests on")
    parser.add_argument("--seeds", type=int, default=3, help="of the wrong answers")
    options = parser.parse_args()
    every = list(cases(options.folder, validation=options.validation))
    figures = Parallel(n_jobs=-1)(
        delayed(after_answers)(stream, answers, options.seeds) for _, stream, answers in every
    )
    print_table("Misnamed after the answers", list(zip((name for name, *_ in every), figures, strict=True)), mean=False)

    long = [case for case in every if len(case[1].sessions) > 2]
    figures = Parallel(n_jobs=-1)(delayed(on_arrival)(stream, answers) for _, stream, answers in long)
    print_table("Misnamed on arrival", list(zip((name for name, *_ in long), figures, strict=True)), mean=False)


if __name__ == "__main__":
    main()
