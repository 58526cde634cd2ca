"""Fit the network of fac/methods/revision/worth.py, and write its weights beside it.

    python tools/fit_worth.py FOLDER [--rounds N] [--streams N] [--out FILE]

It learns by imitation (DAgger; Ross, Gordon and Bagnell, 2011). In each round the default method runs over simulated
streams with the network so far, and each time that it judges its categories, the true classes say what keeping each
was worth. The first round is steered by the true classes. Only training rows of the data sets in `SETS` are used.

It then fits again without each data set's streams in turn, and prints what that costs on its test rows.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
import streams
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from streams import Batch, Data, Stream

import fac
from fac.compute.vectors import l2_normalise
from fac.methods.revision import worth
from fac.methods.revision.calm import Calm
from fac.methods.revision.mixture import Mixture
from fac.methods.revision.predictors import predictors
from fac.methods.revision.setting import Setting
from fac.methods.revision.split_merge import SplitMerge
from fac.methods.revision.worth import WorthNetwork

Columns = dict[str, np.ndarray]

SETS = ["cub", "cars", "cifar100", "tiny", "plankton"]
SHAPES = {
    "disjoint": streams.disjoint,
    "told": lambda data: streams.disjoint(data).told(),
    "pooled": streams.pooled,
    "recurring": streams.recurring,
    "few": streams.few,
    "trickle": lambda data: streams.pooled(data, 10),
    "mixed": streams.mixed,
    "quiet": streams.quiet,
}
_JUDGED_ON = ("disjoint", "pooled", "few")
# Many small streams, since some predictors are the same for all the categories of one.
_STREAMS_A_ROUND, _MOST_ROWS, _EXAMPLES_A_STREAM = 300, 4500, 200
_NETWORKS, _UNITS = 3, 20
# In shares of a class: the cost of a wrong count, and the most that one example weighs.
_COUNT_COST, _MOST_WEIGHT = 0.16, 0.5


class Recorder(SplitMerge):
    """A reviser that notes each judgement, with what the true classes say."""

    def __init__(self, network: WorthNetwork | None, class_of: dict[bytes, int]) -> None:
        super().__init__()
        self.network, self.class_of = network, class_of
        self.examples: list[Columns] = []

    def judge(self, setting: Setting, calm: Calm, mixture: Mixture) -> np.ndarray:
        keys = setting.rows.features[:, :8]
        classes = np.array([self.class_of.get(key.tobytes(), -1) for key in keys])
        found = predictors(mixture, setting)
        gains, lack = true_worth(setting, mixture, classes)
        is_judged = (mixture.counts >= setting.task.min_size) & ~(mixture.anchors.counts > 0)
        columns = found | {"gain": gains, "lack": np.full(len(gains), lack)}
        self.examples.append({name: values[is_judged] for name, values in columns.items()})
        return self.network.log_odds(found) if self.network else np.where(gains > 0.02, 3.0, -3.0)


def true_worth(setting: Setting, mixture: Mixture, classes: np.ndarray) -> tuple[np.ndarray, float]:
    """(K,) the rows that dissolving each category would put wrong, in shares of a class; and the lack of categories.

    Categories are matched to classes as in scoring. A class whose category is dissolved may take over another.
    """
    total, categories, rivals = len(mixture), mixture.categories, mixture.contenders.rivals
    truth = classes[setting.free] + 1  # 0 is a group of several rows
    table = np.zeros((total, classes.max() + 2))
    np.add.at(table, (categories, truth), 1)

    matches = np.full(total, -1)
    matches[setting.ranks(setting.rows.categories[setting.fixed])] = classes[setting.fixed] + 1
    is_free = matches < 0
    table[:, 0] = 0
    open_table = table * is_free[:, None]
    open_table[:, matches[~is_free]] = 0
    for category, matched in zip(*linear_sum_assignment(open_table, maximize=True), strict=True):
        if open_table[category, matched]:
            matches[category] = matched

    right = np.where(matches >= 0, table[np.arange(total), matches], 0)
    right_elsewhere = np.bincount(categories, truth == matches[rivals], total)
    taken_over = open_table[:, matches].T - right
    is_right = truth == matches[categories]
    np.add.at(taken_over, (categories[is_right], rivals[is_right]), 1)
    taken_over[:, ~is_free] = taken_over[matches < 0] = 0
    np.fill_diagonal(taken_over, 0)

    class_size = mixture.counts.sum() / len(np.unique(classes[np.r_[setting.free, setting.fixed]]))
    true_count = (open_table.sum(0) >= 3).sum()
    lack = (true_count - (is_free & (mixture.counts > 0)).sum()) / max(true_count, 3)
    return (right - right_elsewhere - taken_over.max(1)) / class_size, float(np.clip(3 * lack, -1, 1))


def simulated(sets: list[Data], shape: str, count: int, random: np.random.Generator) -> Stream:
    """So many classes of the data sets. They may be made unequal in size, or the labelled ones unlike the others."""
    most, imbalance = random.choice([0.3, 1, 1]) * max(_MOST_ROWS / count, 60), random.choice([0, 0, 1.6])
    parts: list[Batch] = []
    for data in sets:
        room = 1.5 * _MOST_ROWS / min(len(data.train.truth) / len(data.order), most)
        for name in random.permutation(data.order)[: int(min(count, room)) // len(sets)]:
            rows = data.rows([name]).shuffled(int(random.integers(1 << 30)))
            size = int(min(len(rows.truth), most) / np.exp(imbalance * random.random()))
            features = rows.features[: max(size, 8)]
            parts.append(Batch(features, np.full(len(features), len(parts))))
    train = Batch(np.vstack([part.features for part in parts]), np.concatenate([part.truth for part in parts]))
    # Unshuffled, one data set's classes are labelled, and the other's come later.
    order = np.arange(len(parts)) if random.random() < 0.5 else random.permutation(len(parts))
    stream = SHAPES[shape](Data(train, train, order, 2 + (count > 12)))

    def thinned(batch: Batch, share: float) -> Batch:
        members = (np.flatnonzero(batch.truth == name) for name in np.unique(batch.truth))
        return batch.take(np.concatenate([rows[: max(int(share * len(rows)), 4)] for rows in members]))

    first, *later = stream.sessions
    luck, share = random.random(), random.uniform(0.2, 0.7)
    if luck < 0.18:
        first = thinned(first, share)
    elif luck < 0.24:
        later = [thinned(batch, share) for batch in later]
    elif luck < 0.28:
        first = replace(first, labels=None)
    return replace(stream, sessions=[first, *(batch for batch in later if len(batch.truth))])


def examples(stream: Stream, network: WorthNetwork | None, seed: int) -> Columns:
    class_of = {}
    for batch in stream.sessions:
        keys = l2_normalise(batch.features)[:, :8]
        class_of |= {key.tobytes(): int(name) for key, name in zip(keys, batch.truth, strict=True)}
    recorder = Recorder(network=network, class_of=class_of)
    learner = fac.Learner(seed=seed, settings={"head": "ncm"}, device="cpu")
    learner._method = replace(learner._method, reviser=recorder)
    for batch in stream.sessions:
        learner.learn(batch.features, batch.labels, novel_only=stream.novel_only)
    if not recorder.examples:
        return {}
    columns = _joined(recorder.examples)
    chosen = np.random.default_rng(seed).permutation(len(columns["gain"]))[:_EXAMPLES_A_STREAM]
    return {name: values[chosen] for name, values in columns.items()}


def one_round(
    sets: dict[str, Data], network: WorthNetwork | None, number: int, count: int
) -> list[tuple[list[str], Columns]]:
    """The examples of each stream, after the names of its data sets."""
    random, names = np.random.default_rng(number), list(sets)
    plans = []
    for _ in range(count):
        chosen = random.permutation(names)[: 1 + (random.random() < 0.2)].tolist()
        plans.append(
            (chosen, random.choice([*SHAPES, "told", "few"]), int(np.exp(random.uniform(np.log(8), np.log(240)))))
        )
    cuts = (simulated([sets[name] for name in chosen], shape, classes, random) for chosen, shape, classes in plans)
    found = Parallel(n_jobs=-1)(delayed(examples)(stream, network, number) for stream in cuts)
    return [(chosen, columns) for (chosen, _, _), columns in zip(plans, found, strict=True) if columns]


def fitted(columns: Columns) -> WorthNetwork:
    """The sign of a category's worth is learnt, and each example counts by what is at stake."""
    names = [name for name in columns if name not in ("gain", "lack")]
    table = np.column_stack([columns[name] for name in names])
    centres, scales = table.mean(0), table.std(0)
    value = columns["gain"] + _COUNT_COST * columns["lack"]
    weights = np.minimum(np.abs(value), _MOST_WEIGHT)
    standardised = ((table - centres) / scales).clip(-4, 4)

    def fit(seed: int) -> MLPClassifier:
        options = {"alpha": 1, "batch_size": 1024, "learning_rate_init": 0.005, "max_iter": 30, "random_state": seed}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return MLPClassifier((_UNITS,), "tanh", **options).fit(standardised, value > 0, weights / weights.mean())

    # The mean log-odds of several networks is one wider network, and varies less from fit to fit.
    models = [fit(seed) for seed in range(_NETWORKS)]
    hidden_weights = np.hstack([model.coefs_[0] for model in models])
    hidden_biases = np.concatenate([model.intercepts_[0] for model in models])
    last_weights = np.concatenate([model.coefs_[1][:, 0] for model in models]) / _NETWORKS
    bias = np.mean([model.intercepts_[1] for model in models])
    arrays = centres, scales, hidden_weights, hidden_biases, last_weights, bias
    return WorthNetwork(names, *(np.round(array, 4).tolist() for array in arrays))


def accuracy(stream: Stream, network: WorthNetwork) -> float:
    with patch.object(WorthNetwork, "fitted", lambda: network):
        return streams.Runner()(stream).score.last


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts], dtype=float) for name in parts[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--streams", type=int, default=_STREAMS_A_ROUND, help="in a round")
    parser.add_argument("--out", type=Path, default=Path(worth.__file__).with_suffix(".json"))
    options = parser.parse_args()
    sets = {name: Data.load(options.folder / f"{name}.npz", validation=False) for name in SETS}

    network, gathered = None, []
    for number in range(options.rounds):
        gathered += one_round(sets, network, number, options.streams)
        network = fitted(_joined([columns for _, columns in gathered]))
        print(f"round {number}: {len(gathered)} streams", flush=True)
    options.out.write_bytes(msgspec.json.encode(network) + b"\n")

    print(
        "\nLast, as the mean of disjoint, pooled and few\n\n| | Fitted on all | Left out |\n|---|---:|---:|", flush=True
    )
    for name, data in sets.items():
        without = fitted(_joined([columns for names, columns in gathered if name not in names]))
        jobs = [delayed(accuracy)(SHAPES[shape](data), each) for each in (network, without) for shape in _JUDGED_ON]
        on_all, left_out = np.reshape(Parallel(n_jobs=-1)(jobs), (2, -1)).mean(1)
        print(f"| {name} | {on_all:.1f} | {left_out:.1f} |", flush=True)


if __name__ == "__main__":
    main()
