"""Fit the weights in fac/review/questions.py: what predicts a merge, or a split?

python tools/fit_questions.py FOLDER

FOLDER is as for bench_discovery.py. Only training rows are used.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import streams
from fitting.probes import record
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from fac.review.profiles import LABELLED, UNJUDGED
from fac.review.questions import Decided, list_category_questions
from fac.review.structure import Structure

# The last two make the mistakes that the default seldom does: a class found twice, and cut up by k-means.
CASES = [
    (streams.pooled, streams.Runner()),
    (streams.few, streams.Runner()),
    (streams.recurring, streams.Runner()),
    (lambda data: streams.quiet(data, new=30).told(), streams.Runner("graph")),
    (lambda data: streams.disjoint(data).told(), streams.Runner("ncm", true_counts=True)),
]


def mistakes(path: Path, case: int) -> list[tuple[str, tuple[float, ...], bool]]:
    """The kind and predictors of each question, and whether its true answer would change anything."""
    make_stream, runner = CASES[case]
    stream = make_stream(streams.Data.load(path, validation=True))
    assigned = runner(stream).assigned
    images = sum(stream.sessions[1:], stream.sessions[0])
    categories = np.concatenate([session.categories for session in assigned])
    is_labelled = np.concatenate([session.status for session in assigned]) == "labelled"
    structure = Structure(images.features, categories, groups=np.arange(len(categories)))
    structure.update(categories, np.where(is_labelled, LABELLED, UNJUDGED))
    decided = Decided(named=set(categories[is_labelled].tolist()), junk=(), confirmed=(), distinct=())
    found = []
    for question in list_category_questions(structure, decided):
        if question.kind not in ("merge", "split"):
            continue
        compared = question.other if question.kind == "merge" else question.category
        beside = structure.profiles[compared].display_order[0]
        is_same = images.truth[question.images[0]] == images.truth[beside]
        is_mistake = is_same if question.kind == "merge" else not is_same
        found.append((question.kind, question.predictors, is_mistake))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    paths = [parser.parse_args().folder / f"{name}.npz" for name in ("cub", "cars", "cifar100", "tiny", "plankton")]
    cases = [(path, case) for path in paths for case in range(len(CASES))]
    results = Parallel(n_jobs=-1)(delayed(mistakes)(*case) for case in cases)
    by_kind = defaultdict(list)
    for (path, _), found in zip(cases, results, strict=True):
        for kind, predictors, is_mistake in found:
            by_kind[kind].append((predictors, is_mistake, path.stem))
    for kind in ("merge", "split"):
        predictors, is_mistake, sources = map(np.array, zip(*by_kind[kind], strict=True))
        model = LogisticRegression(C=100, max_iter=1000)
        folds = LeaveOneGroupOut().split(predictors, groups=sources)
        chances = cross_val_predict(model, predictors, is_mistake, cv=folds, method="predict_proba")[:, 1]
        area = roc_auc_score(is_mistake, chances)
        model.fit(predictors, is_mistake)
        weights = np.r_[model.coef_[0], model.intercept_].astype(float).round(1).tolist()
        print(f"{kind}: {weights}; {is_mistake.mean():.0%} of {len(predictors)}; AUC on data sets left out: {area:.2f}")
    record("questions")


if __name__ == "__main__":
    main()
