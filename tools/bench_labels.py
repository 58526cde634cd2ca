"""Measure how well the questions find wrong labels, or fit the weights for that in fac/review/questions.py.

python tools/bench_labels.py FILE.npz... [--fit]

Each file has ``features``, ``classes`` and perhaps ``groups``. Up to 40 bursts or photos of each of 30 classes are
taken as labelled, and 5% of them get another label: half that of any class, and half that of the most similar class.
"""

import argparse
from pathlib import Path

import numpy as np
from fitting.probes import record
from sklearn.linear_model import LogisticRegression

from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.review.profiles import LABELLED
from fac.review.questions import Candidate, list_label_questions
from fac.review.structure import Structure

CLASSES, BURSTS, WRONG, DRAWS = 30, 40, 0.05, 5


def questions_about(path: Path, seed: int, share: float) -> tuple[list[Candidate], np.ndarray, int, int]:
    """The questions, whether each row's label is wrong, and how many bursts there are: wrong ones, and all."""
    random = np.random.default_rng(seed)
    with np.load(path) as file:
        features, classes = file["features"].astype(np.float32), file["classes"].astype(int)
        groups = renumber_groups(file["groups"]) if "groups" in file else np.arange(len(classes))
    groups = groups * (classes.max() + 1) + classes
    drawn = random.permutation(np.unique(classes))[:CLASSES]
    bursts = np.concatenate([random.permutation(np.unique(groups[classes == each]))[:BURSTS] for each in drawn])
    rows = np.isin(groups, bursts)
    features, truth, groups = features[rows], renumber_groups(classes[rows]), groups[rows]

    means = l2_normalise(group_means(l2_normalise(features), truth))
    most_similar = (means @ means.T - 2 * np.eye(len(means))).argmax(1)
    labels, spoilt = truth.copy(), random.permutation(bursts)[: round(share * len(bursts))]
    for place, burst in enumerate(spoilt):
        right = truth[groups == burst][0]
        labels[groups == burst] = (
            most_similar[right] if place % 2 else (right + random.integers(1, len(means))) % len(means)
        )
    structure = Structure(features, labels, groups)
    structure.update(labels, np.full(len(labels), LABELLED))
    return (
        list(list_label_questions(structure, np.zeros(len(labels), bool), ())),
        labels != truth,
        len(spoilt),
        len(bursts),
    )


def fit(paths: list[Path]) -> None:
    predictors, is_wrong = [], []
    for path in paths:
        for seed in range(DRAWS):
            questions, wrong, _, _ = questions_about(path, seed, WRONG)
            predictors += [question.predictors for question in questions]
            is_wrong += [wrong[question.images[0]] for question in questions]
    model = LogisticRegression(C=100, max_iter=1000).fit(predictors, is_wrong)
    print("label:", np.r_[model.coef_[0], model.intercept_].round(1).tolist())
    record("labels")


def measure(path: Path) -> None:
    totals = np.zeros(5)
    for seed in range(DRAWS):
        questions, wrong, spoilt, bursts = questions_about(path, seed, WRONG)
        asked = [question.images[0] for question in questions if question.is_likely]
        needless = sum(question.is_likely for question in questions_about(path, seed, 0)[0])
        totals += wrong[asked].sum(), spoilt, len(asked), needless, bursts
    found, spoilt, asked, needless, bursts = totals
    print(f"| {path.stem} | {found / spoilt:.0%} | {found / max(asked, 1):.0%} | {100 * needless / bursts:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    if options.fit:
        fit(options.files)
        return
    print("| Data | Wrong labels asked about | Questions that are right | Questions for 100 unchanged labels |")
    for path in options.files:
        measure(path)


if __name__ == "__main__":
    main()
