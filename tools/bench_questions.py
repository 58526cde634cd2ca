"""Measure what a few answered questions gain, with answers simulated from the true classes.

python tools/bench_questions.py FOLDER [--validation] [--each 3] [--shape disjoint] [--seeds 3]

FOLDER is as for bench_discovery.py. After each session, so many questions are answered for each category
that it discovered. Every answer is read off the true class of the one or two images that are asked about.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import streams
from joblib import Parallel, delayed

import fac

WAYS = ("Unreviewed", "Random images", "Queue, shuffled", "Queue", "Fully labelled")
SHAPES = {"disjoint": streams.disjoint, "mixed": streams.mixed, "recurring": streams.recurring}


def accuracy(path: Path, way: str, seed: int, options: argparse.Namespace) -> tuple[float, int]:
    """On the test set after the last session, and the number of questions."""
    stream = SHAPES[options.shape](streams.Data.load(path, validation=options.validation))
    random = np.random.default_rng(seed)
    asked = 0
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder)
        truth = streams.imported(stream, store)
        for session in range(1, len(truth)):
            found = fac.discover(session, store=store, seed=seed, supervised=way == "Fully labelled")
            if way in ("Unreviewed", "Fully labelled"):
                continue
            review = fac.Review(store=store)
            budget = options.each * len(found.sessions[-1].new_categories)
            for row in random.permutation(len(truth[session]))[:budget]:
                if way == "Random images":
                    review.decide("label", value=truth[session][row], image=(session, str(row)))
                else:
                    queue = review.questions(1 if way == "Queue" else 100_000)
                    answer(review, queue[random.integers(len(queue))], truth)
                asked += 1
        return fac.evaluate(store=store, matching="pooled").last, asked


def answer(review: fac.Review, question, truth: list[np.ndarray]) -> None:
    def class_of(image: tuple[int, str]) -> str:
        session, row = image
        return str(truth[session][int(row)])

    if question.other is None:
        review.answer(question, class_of(question.image))
    else:
        review.answer(question, class_of(question.image) == class_of(question.other))


def over_seeds(accuracies: np.ndarray) -> str:
    mean = f"{accuracies.mean():.1f}"
    return f"{mean} ± {accuracies.std():.1f}" if len(accuracies) > 1 else mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true", help="test on held-out training rows")
    parser.add_argument("--each", type=int, default=3)
    parser.add_argument("--shape", choices=list(SHAPES), default="disjoint")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    paths = [options.folder / f"{name}.npz" for name in ("cub", "cars", "cifar100", "tiny", "plankton")]
    cases = [(path, way, seed) for path in paths for way in WAYS for seed in range(options.seeds)]
    results = Parallel(n_jobs=-1)(delayed(accuracy)(*case, options) for case in cases)
    last, asked = np.array(results).T.reshape(2, len(paths), len(WAYS), options.seeds)

    print(f"| Stream | Questions | {' | '.join(WAYS)} | Gap closed |\n|---|{'---:|' * (len(WAYS) + 2)}")
    unreviewed, at_random, _, queue, full = last.swapaxes(0, 1)  # each (streams, seeds)
    closed = 100 * (queue.mean(1) - unreviewed.mean(1)) / (full.mean(1) - unreviewed.mean(1))
    questions = asked[:, WAYS.index("Queue")].mean(1)
    for path, count, by_way, share in zip(paths, questions, last, closed, strict=True):
        print(f"| {path.stem} | {count:.0f} | {' | '.join(map(over_seeds, by_way))} | {share:.0f}% |")
    print(f"| Mean | | {' | '.join(f'{mean:.1f}' for mean in last.mean((0, 2)))} | {closed.mean():.0f}% |")
    print(f"\nThe queue's least lead over random images, at any stream and seed: {(queue - at_random).min():.1f}")


if __name__ == "__main__":
    main()
