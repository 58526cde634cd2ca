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


def accuracy(path: Path, way: str, seed: int, options: argparse.Namespace) -> tuple[float, int]:
    """On the test set after the last session, and the number of questions."""
    stream = getattr(streams, options.shape)(streams.Data.load(path, validation=options.validation))
    random, asked = np.random.default_rng(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        truth = streams.imported(stream, store := Path(folder))
        for session in range(1, len(truth)):
            found = fac.discover(session, store=store, seed=seed, supervised=way == "Fully labelled")
            if way in ("Unreviewed", "Fully labelled"):
                continue
            review, budget = fac.Review(store=store), options.each * len(found.sessions[-1].new_categories)
            for row in random.permutation(len(truth[session]))[:budget]:
                if way == "Random images":
                    review.decide("label", value=truth[session][row], image=(session, str(row)))
                else:
                    queue = review.questions(1 if way == "Queue" else 100_000)
                    answer(review, queue[random.integers(len(queue))], truth)
                asked += 1
        return fac.evaluate(store=store, matching="pooled").last, asked


def answer(review: fac.Review, question, truth: list[np.ndarray]) -> None:
    own = str(truth[question.image[0]][int(question.image[1])])
    review.answer(question, own if question.other is None else own == truth[question.other[0]][int(question.other[1])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validation", action="store_true", help="test on held-out training rows")
    parser.add_argument("--each", type=int, default=3)
    parser.add_argument("--shape", choices=["disjoint", "mixed", "recurring"], default="disjoint")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    paths = [options.folder / f"{name}.npz" for name in ("cub", "cars", "cifar100", "tiny", "plankton")]
    cases = [(path, way, seed) for path in paths for way in WAYS for seed in range(options.seeds)]
    results = Parallel(n_jobs=-1)(delayed(accuracy)(*case, options) for case in cases)
    last, asked = np.array(results).T.reshape(2, len(paths), len(WAYS), options.seeds)

    print(f"| Stream | Questions | {' | '.join(WAYS)} | Gap closed |\n|---|{'---:|' * (len(WAYS) + 2)}")
    unreviewed, _, _, queue, full = last.mean(2).T
    closed = 100 * (queue - unreviewed) / (full - unreviewed)
    for path, questions, figures, share in zip(paths, asked[:, 3].mean(1), last, closed, strict=True):
        cells = " | ".join(f"{own.mean():.1f}" + f" ± {own.std():.1f}" * (options.seeds > 1) for own in figures)
        print(f"| {path.stem} | {questions:.0f} | {cells} | {share:.0f}% |")
    print(f"| Mean | | {' | '.join(f'{mean:.1f}' for mean in last.mean((0, 2)))} | {closed.mean():.0f}% |")
    print(f"\nThe queue's least lead over random images, at any stream and seed: {(last[:, 3] - last[:, 1]).min():.1f}")


if __name__ == "__main__":
    main()
