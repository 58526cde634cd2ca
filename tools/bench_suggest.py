"""Measure how often the suggested name is the true one, on a store whose images have true classes.

fac add PHOTOS --truth --store STORE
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
    parser.add_argument("--model")
    options = parser.parse_args()
    classes: dict[int, Counter[str]] = defaultdict(Counter)
    for row in fac.export("all", store=options.store).rows:
        classes[row.category][row.columns["truth"]] += 1
    result = fac.suggest(**vars(options))
    photos = sum(each.images for each in result.suggestions)
    named = sum(each.images for each in result.suggestions if each.fits)
    right = sum(classes[each.category][each.names[0]] for each in result.suggestions if each.fits)
    wrong, unnamed = named - right, photos - named
    print(f"{result.model}: {right / photos:.1%} right, {wrong / photos:.1%} wrong, {unnamed / photos:.1%} unnamed")
    offered = sum(classes[each.category].most_common(1)[0][0] in each.names[:3] for each in result.suggestions)
    print(f"The true name is among the first three for {offered} of {len(result.suggestions)} categories.")


if __name__ == "__main__":
    main()
