"""Measure the methods on streams whose look changes, and print Markdown tables.

    python tools/bench_drift.py FILE ... [--set NAME=VALUE]

A file with ``deployment`` is a fixed camera's: ``features``, ``classes``, ``train``, ``groups`` and perhaps ``sites``.
Any other is a data set as streams.py describes it, perhaps with its rows again in other looks, under ``look.NAME``.
tools/make_drifts.py writes one of each kind.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import streams
from bench_discovery import print_table
from scipy.optimize import linear_sum_assignment
from streams import Batch, Data, Runner, Stream
from studies import Figures

Rows = Iterator[tuple[str, Figures]]


def surveys(path: Path) -> Iterator[tuple[str, Stream]]:
    """Each deployment in turn is the labelled one, and the others follow it in their order."""
    with np.load(path) as file:
        frames = Batch(file["features"].astype(np.float32), file["classes"], None, file["groups"], file.get("sites"))
        train, deployments = file["train"], file["deployment"]
    batches = [frames.take(train & (deployments == number)) for number in np.unique(deployments)]
    for first, batch in enumerate(batches):
        stream = Stream([batch.labelled(), *batches[first + 1 :], *batches[:first]], frames.take(~train))
        yield f"{path.stem}, from deployment {first}", stream
        if not first:
            unmarked = [replace(session, groups=None, sites=None) for session in stream.sessions]
            yield f"{path.stem}, without `group` or `site`", replace(stream, sessions=unmarked)


def fixed_cameras(paths: list[Path], run: Runner) -> Rows:
    """Accuracy on the later sessions' own frames, as exported at the end."""
    for name, stream in (survey for path in paths for survey in surveys(path)):
        first, *later = stream.sessions
        truth = np.concatenate([batch.truth for batch in later])
        is_known = np.isin(truth, first.truth)

        figures = {}
        for method in ("graph", run.method):
            runner = run if method == run.method else Runner(method)
            learner = runner(stream).learner
            assigned = learner.assignments[1:]
            labelled = np.array(learner.names[: len(np.unique(first.truth))], int)
            categories = np.concatenate([said.categories for said in assigned])
            is_right = _classes_of(categories, truth, labelled) == truth
            figures |= {f"`{method}`": 100 * is_right.mean(), f"Known, `{method}`": 100 * is_right[is_known].mean()}
        is_confident = np.concatenate([said.status for said in assigned]) == "confident"
        alone = run(replace(stream, sessions=[first], test=sum(later[1:], later[0]))).predicted.categories
        figures |= {
            "Known, `predict` alone": 100 * np.mean((labelled[alone] == truth)[is_known]),
            "Found": len(np.unique(categories[categories >= len(labelled)])),
            "New classes": len(np.unique(truth[~is_known])),
            "Confident": 100 * is_confident.mean(),
            "Right if so": 100 * is_right[is_confident].mean(),
        }
        yield name, figures


def _classes_of(categories: np.ndarray, truth: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """(n,) a labelled category's own class; the others' by the best one-to-one match to new classes, or else -1."""
    overlaps = np.zeros((max(categories.max() + 1, len(labelled)), max(truth.max(), labelled.max()) + 1))
    np.add.at(overlaps, (categories, truth), 1)
    overlaps[: len(labelled)] = overlaps[:, labelled] = 0
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    classes = np.full(len(overlaps), -1)
    classes[rows] = np.where(overlaps[rows, columns] > 0, columns, -1)
    classes[: len(labelled)] = labelled
    return classes[categories]


def relit(path: Path) -> Iterator[tuple[str, Stream]]:
    """The recurring stream as it is, and with half of the rows after session 0 in each other look."""
    stream = streams.recurring(Data.load(path, validation=False))
    yield path.stem, stream
    with np.load(path) as file:
        row_of = {row.tobytes(): number for number, row in enumerate(file["features"].astype(np.float32))}
        looks = {name.removeprefix("look."): file[name] for name in file if name.startswith("look.")}

    def in_look(batch: Batch, features: np.ndarray) -> Batch:
        rows = np.array([row_of[row.tobytes()] for row in batch.features])
        return replace(batch, features=np.where(rows[:, None] % 8 < 4, features[rows], batch.features))

    for name, features in looks.items():
        first, *later = stream.sessions
        sessions = [first, *(in_look(batch, features) for batch in later)]
        yield f"{path.stem}, {name}", Stream(sessions, in_look(stream.test, features))


def other_looks(paths: list[Path], run: Runner) -> Rows:
    """Last on recurring streams."""
    for name, stream in (look for path in paths for look in relit(path)):
        labelled = replace(stream, sessions=[batch.labelled() for batch in stream.sessions])
        graph, score = Runner("graph")(stream).score, run(stream).score
        figures = {"`graph`": graph.last, f"`{run.method}`": score.last, "Every label": run(labelled).score.last}
        yield name, figures | {"Found": sum(score.found), "New classes": sum(score.true)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    run = Runner(settings=dict(pair.split("=", 1) for pair in options.set))
    cameras = [path for path in options.files if "deployment" in np.load(path)]
    others = [path for path in options.files if path not in cameras]
    if cameras:
        print_table(fixed_cameras.__doc__, fixed_cameras(cameras, run), mean=False)
    if others:
        print_table(other_looks.__doc__, other_looks(others, run), mean=False)


if __name__ == "__main__":
    main()
