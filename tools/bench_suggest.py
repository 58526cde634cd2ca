"""Measure how often fac suggest offers the true name, on a store whose images have true classes.

python tools/bench_suggest.py STORE NAMES [--model NAME]

NAMES is a checklist that spells the classes as the store does. A category's true name is that of most of its images.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import fac


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store", type=Path)
    parser.add_argument("names", type=Path)
    parser.add_argument("--model", default=argparse.SUPPRESS)
    options = parser.parse_args()
    classes: dict[int, Counter[str]] = defaultdict(Counter)
    for row in fac.export("all", store=options.store).rows:
        classes[row.category][row.columns["truth"]] += 1
    result = fac.suggest(**vars(options))
    truth = [classes[each.category].most_common(1)[0][0] for each in result.suggestions]
    for offered in (1, 3):
        right = sum(name in each.names[:offered] for name, each in zip(truth, result.suggestions, strict=True))
        print(f"{result.model}: the true name is among the first {offered} for {right} of {len(truth)} categories")


if __name__ == "__main__":
    main()
