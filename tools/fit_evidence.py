"""Fit the weights in fac/methods/novelty/evidence.py: which scores mark a cluster as a new class?

python tools/fit_evidence.py FOLDER

FOLDER is as for bench_discovery.py. Only training rows are used.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import streams
from fitting.probes import record
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from streams import Data, Stream

from fac.compute.engines import choose_engine
from fac.compute.partitions import renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.inputs.points import Points
from fac.methods.novelty.evidence import EvidenceSplitter
from fac.methods.novelty.reassignment import drop_known_rows
from fac.methods.novelty.scores import KnownFit, NoveltyScores, score_novelty
from fac.methods.presets import build_method
from fac.methods.seeds import Seed
from fac.methods.whitening.prototypes import Prototypes

SHAPES: list[Callable[[Data], Stream]] = [
    streams.disjoint,
    streams.mixed,
    streams.recurring,
    *(partial(streams.quiet, new=new) for new in (0, 3, 1000)),
    *(partial(streams.quiet, new=new, labelled=share) for new, share in [(0, 0.2), (10, 0.2), (0, 0.8), (5, 0.9)]),
    partial(streams.trickle, rare=0),
    *(
        partial(streams.some, returning=returning, new=new)
        for returning, new in [(3, 3), (10, 10), (5, 25), (25, 5), (3, 0), (15, 0), (0, 5), (0, 30)]
    ),
]


def clusters_of(stream: Stream) -> tuple[np.ndarray, np.ndarray]:
    """The scores of each cluster in the splitter's first pass over session 1, and whether most of its rows are new."""
    method, splitter, engine, seed = build_method("graph"), EvidenceSplitter(), choose_engine("cpu"), Seed(0, 1)
    first, second = stream.sessions[:2]
    known, features = l2_normalise(first.features), l2_normalise(second.features)
    gaussians = method.memory.update(None, known, renumber_groups(first.truth))
    projection = method.metric.projection(gaussians, features)
    points = Points(projection(features), engine)
    fit = KnownFit.of(points.features, Prototypes.of(gaussians, projection), splitter.sharpness)
    state = method.counter.calibrate(Points(projection(known), engine), first.truth, seed)
    k = method.counter.count(state, points, seed).k
    clusters = drop_known_rows(fit, method.clusterer.cluster(points, k, seed, print), splitter.min_size)
    votes = np.where(np.isin(second.truth, first.truth), -1, 1)
    return np.column_stack(score_novelty(fit, clusters)), np.bincount(clusters + 1, votes)[1:] > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    paths = sorted(path for path in parser.parse_args().folder.glob("*.npz") if not path.stem.endswith("_adapted"))
    sets = [Data.load(path, validation=True) for path in paths]
    cases = [(number, shape, seed) for number in range(len(sets)) for shape in range(len(SHAPES)) for seed in (0, 1)]
    found = Parallel(n_jobs=-1)(
        delayed(clusters_of)(
            SHAPES[shape](replace(sets[n], order=np.random.default_rng(seed).permutation(sets[n].order)))
        )
        for n, shape, seed in cases
    )
    scores, is_new = map(np.concatenate, zip(*found, strict=True))
    sources, shapes, _ = np.repeat(cases, [len(answers) for _, answers in found], 0).T
    weights = np.bincount(shapes)[shapes] ** -0.5  # so that the shapes with many clusters do not decide alone
    weighted = {"logisticregression__sample_weight": weights / weights.mean()}

    model = make_pipeline(StandardScaler(with_mean=False), LogisticRegression(C=30))
    folds = LeaveOneGroupOut().split(scores, groups=sources)
    chances = cross_val_predict(model, scores, is_new, cv=folds, params=weighted, method="predict_proba")
    scaler, fit = model.fit(scores, is_new, **weighted)
    for name, weight in zip(
        [*NoveltyScores._fields, "intercept"], [*fit.coef_[0] / scaler.scale_, *fit.intercept_], strict=True
    ):
        print(f"{name}: {weight:.1f}")
    loss, right = log_loss(is_new, chances), np.mean(chances.argmax(1) == is_new)
    print(f"{len(scores)} clusters; each data set left out in turn: log loss {loss:.2f}, {right:.0%} right")
    record("evidence")


if __name__ == "__main__":
    main()
