"""Measure the default method on field streams, whose bursts, sites, seasons and long tails are left as they came.

python tools/bench_field.py FOLDER [--seeds 3] [--answers 100] [--networks FILE]

FOLDER holds an .npz for each data set: ``features`` (n, d), ``classes`` (n,), and one of ``groups``, ``sites`` and
``times``. Each gives two streams: in one the commonest third of the classes is labelled, and in the other every second
class. ``--networks`` is a file from fit_networks.py, such as one that was fitted without these data sets.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from studies import Figures

import fac
from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.mixture import network

SHAPES = ("commonest", "every second")  # which classes are labelled
LATER_SESSIONS = 5
FINDABLE = 20  # images, from which a new class should be found


@dataclass(frozen=True)
class Survey:
    features: np.ndarray
    truth: np.ndarray
    sessions: np.ndarray  # of each image; 0 is the labelled one
    columns: dict[str, np.ndarray]


def survey(path: Path, shape: str, seed: int) -> Survey:
    """Images with times come in their order, those with sites a site at a time, and the others by whole bursts."""
    with np.load(path) as file:
        features, truth = file["features"].astype(np.float32), renumber_groups(file["classes"])
        column = next(name for name in ("times", "sites", "groups") if name in file)
        values = file[column]
    random, places = np.random.default_rng(seed), renumber_groups(values)
    ranks = np.argsort(np.argsort(-np.bincount(truth), kind="stable"))[truth]
    is_known = ranks < max((truth.max() + 1) // 3, 4) if shape == "commonest" else ranks % 2 == seed % 2
    if column == "times":
        is_labelled = is_known & (places < np.quantile(places, 1 / 3))
        later = np.searchsorted(
            np.quantile(places[~is_labelled], np.arange(1, LATER_SESSIONS) / LATER_SESSIONS), places
        )
    elif column == "sites":
        later = (places - seed - 1) % (places.max() + 1)
        is_labelled = is_known & (later == later.max()) & (random.random(len(truth)) < 0.6)
    else:
        later, is_labelled = random.integers(LATER_SESSIONS, size=places.max() + 1)[places], np.zeros(len(truth), bool)
        for label in np.unique(truth[is_known]):
            bursts = random.permutation(np.unique(places[truth == label]))
            is_labelled |= (truth == label) & np.isin(places, bursts[: max(round(0.3 * len(bursts)), 2)])
    name = {"times": "time", "sites": "site", "groups": "groups"}[column]
    return Survey(features, truth, np.where(is_labelled, 0, 1 + later), {name: values.astype(str)})


def discovered(stream: Survey, store: Path) -> None:
    for session in range(stream.sessions.max() + 1):
        (rows,) = np.nonzero(stream.sessions == session)
        columns = {name: column[rows] for name, column in stream.columns.items()}
        labels = {} if session else {"labels": np.char.add("class", stream.truth[rows].astype(str))}
        np.savez(file := store / "batch.npz", features=stream.features[rows], ids=rows.astype(str), **columns, **labels)
        fac.import_features(file, session, store=store)
    fac.discover(store=store)


def exported(stream: Survey, store: Path) -> tuple[np.ndarray, np.ndarray]:
    """Of the unlabelled images: the class that each is named as, or a number below 0; and whether it is confident."""
    rows = sorted(fac.export("all", store=store).rows, key=lambda row: int(row.id))
    guesses = np.array([int(row.name[5:]) if row.name.startswith("class") else -1 - row.category for row in rows])
    return guesses[stream.sessions > 0], np.array([row.status == "confident" for row in rows])[stream.sessions > 0]


def scored(stream: Survey, guesses: np.ndarray, is_confident: np.ndarray) -> dict[str, float]:
    truth, known = stream.truth[stream.sessions > 0], np.unique(stream.truth[stream.sessions == 0])
    found, new = np.unique(guesses[guesses < 0]), np.setdiff1d(truth, known)
    counts = np.array([np.bincount(truth[guesses == each], minlength=truth.max() + 1) for each in found])
    counts = counts.reshape(-1, truth.max() + 1)
    matched, commonest = guesses.copy(), guesses.copy()
    for category, of_new in zip(*linear_sum_assignment(counts[:, new], maximize=True), strict=True):
        matched[guesses == found[category]] = new[of_new]
    commonest[guesses < 0] = counts.argmax(1)[np.searchsorted(found, guesses[guesses < 0])]
    sizes = np.bincount(truth)
    is_found = (2 * counts >= np.maximum(sizes, counts.sum(1, keepdims=True))).any(0)
    return {
        "Sorted": 100 * np.mean(matched == truth),
        "Known": 100 * np.mean((matched == truth)[np.isin(truth, known)]),
        "Found": 100 * is_found[new[sizes[new] >= FINDABLE]].mean(),
        "Confident": 100 * is_confident.mean(),
        "Confident and wrong": 100 * np.mean(is_confident & (commonest != truth)),
    }


def peers(stream: Survey) -> dict[str, float]:
    """Logistic regression on the means of bursts: of the labelled classes, and with every label, cross-validated."""
    groups = renumber_groups(stream.columns.get("groups", np.arange(len(stream.truth))))
    rows = renumber_groups(2 * groups + (stream.sessions > 0))
    means, firsts = l2_normalise(group_means(stream.features, rows)), np.unique(rows, return_index=True)[1]
    truth, is_labelled, model = (
        stream.truth[firsts],
        stream.sessions[firsts] == 0,
        LogisticRegression(C=100, max_iter=500),
    )
    guesses = {
        "Plain": model.fit(means[is_labelled], truth[is_labelled]).predict(means),
        "Every label": cross_val_predict(model, means, truth, cv=KFold(5, shuffle=True, random_state=0)),
    }
    return {name: 100 * np.mean((guess[rows] == stream.truth)[stream.sessions > 0]) for name, guess in guesses.items()}


def answered(stream: Survey, store: Path, answers: int) -> dict[str, float]:
    review = fac.Review(store=store)
    for _ in range(answers):
        for question in review.questions(1):
            name, *other = (
                f"class{stream.truth[int(image[1])]}" for image in (question.image, question.other) if image
            )
            review.answer(question, name == other[0] if other else name)
    guesses, truth = exported(stream, store)[0], stream.truth[stream.sessions > 0]
    new = np.setdiff1d(truth, stream.truth[stream.sessions == 0])
    return {"Named rightly": 100 * np.mean(guesses == truth), "New classes named": 100 * np.isin(new, guesses).mean()}


def measure(path: Path, shape: str, seed: int, answers: int, networks: Path | None) -> Figures:
    network.FILE = networks or network.FILE
    stream = survey(path, shape, seed)
    with tempfile.TemporaryDirectory() as store, tempfile.TemporaryDirectory() as at_once:
        discovered(stream, Path(store))
        discovered(replace(stream, sessions=stream.sessions.clip(max=1)), Path(at_once))
        figures = peers(stream) | scored(stream, *exported(stream, Path(store)))
        figures["In one batch"] = scored(stream, *exported(stream, Path(at_once)))["Sorted"]
        return figures | (answered(stream, Path(store), answers) if answers else {})


def table(options: argparse.Namespace) -> Iterator[tuple[str, Figures]]:
    streams = list(product(sorted(options.folder.glob("*.npz")), SHAPES))
    jobs = (
        delayed(measure)(*each, seed, options.answers, options.networks)
        for each in streams
        for seed in range(options.seeds)
    )
    results = Parallel(n_jobs=-1, return_as="generator")(jobs)
    for path, shape in streams:
        deals = [next(results) for _ in range(options.seeds)]
        yield f"{path.stem}, {shape}", {name: float(np.mean([deal[name] for deal in deals])) for name in deals[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="how many deals of each stream")
    parser.add_argument("--answers", type=int, default=0)
    parser.add_argument("--networks", type=Path)
    print_table(None, table(parser.parse_args()), mean=True)


if __name__ == "__main__":
    main()
