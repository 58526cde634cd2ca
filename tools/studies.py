"""Each study takes one data set, and gives its figures by name."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import streams
from streams import Batch, Data, Outcome, Runner, Stream

Figures = Mapping[str, float]


def disjoint(data: Data, run: Runner) -> Figures:
    """Disjoint sessions: accuracy, and the error of the class count."""
    stream = streams.disjoint(data)
    told, untold = run(stream.told()).score, run(stream).score
    return {
        "`fac`, true counts": Runner("fac", seed=run.seed, true_counts=True)(stream.told()).score.last,
        "`--novel-only`": told.last,
        "Count error": told.count_error,
        "Told nothing": untold.last,
        "Its count error": untold.count_error,
        "True counts": replace(run, true_counts=True)(stream.told()).score.last,
    }


def returning(data: Data, run: Runner) -> Figures:
    """Sessions in which known classes return, and the method is told nothing."""
    mixed, recurring = run(streams.mixed(data)).score, run(streams.recurring(data)).score
    return {
        "Mixed": mixed.last,
        "Its new classes": mixed.new or 0,
        "Recurring": recurring.last,
        "Invented, nothing new": run(streams.quiet(data)).score.found[0],
        "Invented, few labels": run(streams.quiet(data, labelled=0.2)).score.found[0],
        "Found of 3 new": _classes_found(stream := streams.quiet(data, new=3), run(stream))[0],
    }


def real_batches(data: Data, run: Runner) -> Figures:
    """The rows of the recurring stream in one batch, in 20, and with five labels a class."""
    figures = {"Pooled": run(streams.pooled(data)).score.last}
    trickle, few = run(streams.trickle(data)).score, run(streams.few(data)).score
    return figures | {
        "Trickle": trickle.last,
        "Its new classes": trickle.new or 0,
        "Its final count error": 100 * abs(sum(trickle.found) / sum(trickle.true) - 1),
        "Few labels": few.last,
        "Its known classes": few.old or 0,
        "And final count error": 100 * abs(sum(few.found) / sum(few.true) - 1),
    }


def steadiness(data: Data, run: Runner) -> Figures:
    """The share of the earlier unlabelled rows that one more batch moves, if it has no new class."""
    known, rest = data.halves()
    before = Stream.of(data.test, data.rows(known, stop=0.6), data.rows(known, 0.6, 0.8) + data.rows(rest, stop=0.8))
    opinion = run(before).learner.assignments[1].categories
    figures = {}
    for name, classes in [("Labelled classes", known), ("All classes", data.order)]:
        outcome = run(replace(before, sessions=[*before.sessions, data.rows(classes, 0.8).shuffled()]))
        figures[name] = 100 * np.mean(outcome.learner.assignments[1].categories != opinion)
    return figures


def calibration(data: Data, run: Runner) -> Figures:
    """Expected calibration error on the labelled classes' test rows; what the status says of new and known rows."""
    figures = {}
    for name, stream in [
        ("Nothing new", streams.quiet(data)),
        ("Mixed", streams.mixed(data)),
        ("Recurring", streams.recurring(data)),
    ]:
        figures[name] = _calibration_error(stream, run(stream))
    stream = streams.quiet(data)
    outcome = run(stream)
    right, status = _rightly_named(stream, outcome), outcome.predicted.status
    strangers = outcome.learner.predict(data.test.features[~np.isin(data.test.truth, stream.test.truth)])
    return figures | {
        "Right if confident": 100 * right[status == "confident"].mean(),
        "Known rows flagged": 100 * np.mean(status != "confident"),
        "Unknown rows flagged": 100 * np.mean(strangers.status != "confident"),
    }


def disjoint_calibration(data: Data, run: Runner) -> Figures:
    """Expected calibration error on the labelled classes' test rows, after the last disjoint session."""
    stream = streams.disjoint(data)
    return {
        "`--novel-only`": _calibration_error(stream, run(stream.told())),
        "Told nothing": _calibration_error(stream, run(stream)),
    }


def stability(data: Data, run: Runner) -> Figures:
    """The furthest that accuracy on disjoint sessions moves, over two tries of each change."""
    stream = streams.disjoint(data).told()

    def changed(change: Callable[[Batch], Batch]) -> Stream:
        return replace(stream, sessions=[change(batch) for batch in stream.sessions])

    def noisy(batch: Batch, seed: int) -> Batch:
        return replace(batch, features=_jittered(batch.features, 0.001, np.random.default_rng(seed)))

    changes: dict[str, Callable[[int], Outcome]] = {
        "Seed": lambda seed: replace(run, seed=run.seed + seed)(stream),
        "Row order": lambda seed: run(changed(lambda batch: batch.shuffled(seed))),
        "0.1% noise": lambda seed: run(changed(lambda batch: noisy(batch, seed))),
    }
    usual = run(stream).score.last
    return {name: max(abs(change(seed).score.last - usual) for seed in (1, 2)) for name, change in changes.items()}


def bursts(data: Data, run: Runner) -> Figures:
    """Categories invented in a session with nothing new, in which 10 images each come with 30 more frames.

    A frame is its image plus noise: 5% of the features' spread, or 50% for the frames that have a group.
    """
    stream, random = streams.quiet(data), np.random.default_rng(0)
    first, session = stream.sessions
    repeated = np.arange(10).repeat(30)

    def invented(noise: float, runner: Runner, *, grouped: bool = False) -> int:
        frames = session.take(repeated)
        batch = session + Batch(_jittered(frames.features, noise, random, session.features), frames.truth)
        groups = np.r_[np.arange(len(session.truth)), repeated] if grouped else None
        return runner(replace(stream, sessions=[first, replace(batch, groups=groups).shuffled()])).score.found[0]

    without = replace(run, settings={**run.settings, "grouper": "none"})
    return {
        "Copies": invented(0, run),
        "Near-identical": invented(0.05, run),
        "With `group`": invented(0.5, run, grouped=True),
        "`grouper=none`": invented(0.05, without),
    }


def rare(data: Data, run: Runner) -> Figures:
    """Five sessions of known classes, each with two rows of each of up to 10 rare ones."""
    stream = streams.rare(data, 10)
    outcome = run(stream)
    found, false = _classes_found(stream, outcome)
    return {
        "Rare classes": sum(outcome.score.true),
        "Announced": found,
        "False": false,
        "Accuracy": outcome.score.last,
        "With `graph`": Runner("graph", seed=run.seed)(stream).score.last,
    }


def labels(data: Data, run: Runner) -> Figures:
    """Accuracy on disjoint sessions, by how many rows are labelled."""
    stream, random = streams.disjoint(data), np.random.default_rng(0)

    def partly(batch: Batch, share: float) -> Batch:
        return replace(batch, labels=np.where(random.random(len(batch.truth)) < share, batch.truth, -1))

    def accuracy(first: float, later: float) -> float:
        sessions = [partly(stream.sessions[0], first), *(partly(batch, later) for batch in stream.sessions[1:])]
        return run(replace(stream, sessions=sessions)).score.last

    return {
        "No label at all": accuracy(0, 0),
        "30% of session 0": accuracy(0.3, 0),
        "Session 0": accuracy(1, 0),
        "And 10% of the rest": accuracy(1, 0.1),
        "Every row": accuracy(1, 1),
    }


def _jittered(
    rows: np.ndarray, share: float, random: np.random.Generator, scale: np.ndarray | None = None
) -> np.ndarray:
    spread = (rows if scale is None else scale).std(0)
    return rows + share * spread * random.standard_normal(rows.shape, np.float32)


def _classes_found(stream: Stream, outcome: Outcome) -> tuple[int, int]:
    """How many new classes are the commonest in some discovered category, and how many categories are left over."""
    truth = np.concatenate([batch.truth for batch in stream.sessions[1:]])
    given = np.concatenate([result.categories for result in outcome.assigned[1:]])
    known = set(stream.sessions[0].truth.tolist())
    commonest = [np.bincount(truth[given == category]).argmax() for category in np.unique(given[given >= len(known)])]
    found = len(set(commonest) - known)
    return found, len(commonest) - found


def _rightly_named(stream: Stream, outcome: Outcome) -> np.ndarray:
    return np.array(outcome.learner.names)[outcome.predicted.categories] == stream.test.truth.astype(str)


def _calibration_error(stream: Stream, outcome: Outcome) -> float:
    """In points, over 10 bins of equal width."""
    known = np.isin(stream.test.truth, stream.sessions[0].truth)
    confidence, right = outcome.predicted.confidence[known], _rightly_named(stream, outcome)[known]
    bins = np.minimum(10 * confidence, 9).astype(int)
    return 100 * np.abs(np.bincount(bins, confidence - right)).sum() / known.sum()


# A backbone that was tuned on the disjoint stream's session 0 has seen rows that other streams test on.
DISJOINT = {study.__name__: study for study in (disjoint, disjoint_calibration, stability, labels)}
OTHERS = {study.__name__: study for study in (returning, real_batches, steadiness, calibration, bursts, rare)}
