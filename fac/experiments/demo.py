"""The whole pipeline on the handwritten digits that ship with scikit-learn."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from fac.core.progress import Progress
from fac.evaluation.evaluate import Evaluation, evaluate
from fac.extraction.extract import extract
from fac.extraction.session_changes import ImportResult
from fac.pages.report import report
from fac.project.init import init
from fac.runs.discover import Discovery, discover

_IMAGE_SIZE = 112  # half the usual side, for speed: the digits have only 8 by 8 pixels
_FULL_INK = 16  # the digits' darkest value


@dataclass(frozen=True)
class Demo:
    intake: ImportResult
    discovery: Discovery
    evaluation: Evaluation
    report: str


def demo(folder: Path, store: Path, progress: Progress) -> Demo:
    """Learn 4 digits from their labels, then find the other 6 in two unlabelled batches."""
    _write_digits(folder / "digits")
    setup = init(folder / "digits", sessions=3, folder=folder, store=store, force=True)
    extracted = extract(setup.manifest, root=setup.root, store=store, image_size=_IMAGE_SIZE, progress=progress)
    discovery = discover(store=store, progress=progress)
    page = report(folder / "report.html", store=store, progress=progress)
    return Demo(extracted, discovery, evaluate(store=store), page.out)


def _write_digits(folder: Path) -> None:
    digits = load_digits()
    for number, (ink, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        path = folder / f"digit-{digit}" / f"{number:04}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = np.round(255 - ink * 255 / _FULL_INK).astype(np.uint8)
            Image.fromarray(pixels).save(path)
