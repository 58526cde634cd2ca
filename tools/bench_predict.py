"""How far `predict` can be trusted on field streams, when it has learnt the labelled session and nothing else.

python tools/bench_predict.py FOLDER

FOLDER and the streams are those of bench_field.py. Every image of the later sessions is classified, and none is learnt.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from bench_field import SHAPES, Survey, survey
from studies import Figures

import fac


def measure(stream: Survey) -> Figures:
    is_labelled, learner = stream.sessions == 0, fac.Learner()
    groups = stream.columns["groups"][is_labelled] if "groups" in stream.columns else None
    learner.learn(stream.features[is_labelled], stream.truth[is_labelled], groups=groups)

    guess, truth = learner.predict(stream.features[~is_labelled]), stream.truth[~is_labelled]
    is_right, is_known = learner.labels[guess.categories] == truth, np.isin(truth, learner.labels)
    is_confident = guess.status == "confident"
    return {
        "Known: confident": 100 * is_confident[is_known].mean(),
        "Of those, right": 100 * is_right[is_known & is_confident].mean(),
        "Unseen: confident": 100 * is_confident[~is_known].mean(),
        "Unseen: unfamiliar": 100 * (guess.status == "unfamiliar")[~is_known].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    streams = product(sorted(parser.parse_args().folder.glob("*.npz")), SHAPES)
    print_table(
        None, ((f"{path.stem}, {shape}", measure(survey(path, shape, 0))) for path, shape in streams), mean=True
    )


if __name__ == "__main__":
    main()
