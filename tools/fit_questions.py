"""Fit the weights in fac/review/questions.py: which signs mark a likely merge, split or misplaced image?

python tools/fit_questions.py FOLDER

FOLDER is as for bench_discovery.py. Only training rows are used.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import streams
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from fac.review.questions import Queue, Settled
from fac.review.structure import FREE, LABELLED, Structure

# The last two make the mistakes that the default method seldom does: a class found twice, and cut up by k-means.
CASES = [
    (streams.disjoint, streams.Runner()),
    (streams.recurring, streams.Runner()),
    (lambda data: streams.quiet(data, new=30).told(), streams.Runner()),
    (lambda data: streams.disjoint(data).told(), streams.Runner("ncm", true_counts=True)),
]


def mistakes(path: Path, case: int) -> list[tuple[str, tuple[float, ...], bool]]:
    """The kind and signs of each question, and whether its true answer would change anything."""
    shape, runner = CASES[case]
    stream = shape(streams.Data.load(path, validation=True))
    assigned, every = runner(stream).assigned, sum(stream.sessions[1:], stream.sessions[0])
    categories, status = (np.concatenate([getattr(own, name) for own in assigned]) for name in ("categories", "status"))
    structure = Structure(every.features, categories, np.arange(len(categories)))
    structure.update(categories, np.where(status == "labelled", LABELLED, FREE))
    found = []
    for question in Queue(structure).questions(Settled(set(categories[status == "labelled"].tolist()), (), (), ())):
        beside = structure.shapes[question.other if question.kind == "merge" else question.category].showing[0]
        is_same = every.truth[question.images[0]] == every.truth[beside]
        found.append((question.kind, question.signs, is_same == (question.kind == "merge")))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    paths = sorted(path for path in parser.parse_args().folder.glob("*.npz") if not path.stem.endswith("_adapted"))
    cases = [(path, case) for path in paths for case in range(len(CASES))]
    by_kind = defaultdict(list)
    for (path, _), found in zip(cases, Parallel(n_jobs=-1)(delayed(mistakes)(*case) for case in cases), strict=True):
        for kind, signs, is_mistake in found:
            by_kind[kind].append((signs, is_mistake, path.stem))
    for kind in ("merge", "split", "doubt"):
        signs, is_mistake, sources = map(np.array, zip(*by_kind[kind], strict=True))
        model, folds = LogisticRegression(C=100, max_iter=1000), LeaveOneGroupOut().split(signs, groups=sources)
        area = roc_auc_score(
            is_mistake, cross_val_predict(model, signs, is_mistake, cv=folds, method="predict_proba")[:, 1]
        )
        weights = np.r_[model.fit(signs, is_mistake).coef_[0], model.intercept_].astype(float).round(1).tolist()
        print(f"{kind}: {weights}; {is_mistake.mean():.0%} of {len(signs)}; AUC on data sets left out: {area:.2f}")


if __name__ == "__main__":
    main()
