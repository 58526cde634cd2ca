"""The predictors of each fitted model on a small seeded input.

A script that fits a model also records them. If they differ later, the code that measures them has changed, the
weights are out of date, and tests/test_fitted_models.py fails. The inputs leave no close calls for rounding to decide.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import streams
from PIL import Image

from fac.compute.engines import CpuEngine
from fac.compute.vectors import l2_normalise
from fac.methods.heads.mixture import MixtureHead, Scorer
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.mixture import confidence
from fac.methods.mixture.assignment import Labels, Posterior
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.neighbourhood import Neighbourhood
from fac.methods.mixture.network import Predictors, fitted
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.pairs import candidate_pairs, keep_predictors, merge_predictors
from fac.methods.mixture.partition import Partition
from fac.methods.mixture.reviser import components_of
from fac.methods.mixture.search import Search
from fac.methods.mixture.space import Subspace
from fac.methods.mixture.steadiness import Steadiness

FILE = Path(__file__).with_name("probes.json")
_CLASSES, _EACH, _WIDTH = 12, 36, 32


def measure(model: str) -> dict[str, list[float]]:
    """The mean and the standard deviation of each of the model's predictors."""
    columns = {name: np.asarray(column, float) for name, column in PROBES[model]().items()}
    return {name: [round(column.mean(), 4), round(column.std(), 4)] for name, column in columns.items()}


def read_recorded() -> dict[str, dict[str, list[float]]]:
    """By model, what `measure` gave when it was fitted."""
    return json.loads(FILE.read_bytes())


def record(model: str) -> None:
    """Note that the model has just been fitted. The file has a line for each model."""
    recorded = read_recorded() | {model: measure(model)}
    lines = [f"{json.dumps(name)}: {json.dumps(values)}" for name, values in sorted(recorded.items())]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _draw_classes(noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Features, and the class of each row. A third of every class lies a little to one side."""
    random = np.random.default_rng(0)
    classes = np.arange(_CLASSES).repeat(_EACH)
    centres, shifts = random.standard_normal((2, _CLASSES, _WIDTH))
    is_shifted = np.arange(len(classes)) % 3 == 0
    features = centres[classes] + 0.6 * shifts[classes] * is_shifted[:, None]
    features += noise * random.standard_normal(features.shape)
    return l2_normalise(features.astype(np.float32)), classes


def _build_evidence() -> Evidence:
    """A state of the search, in which half of the classes are labelled and every class is cut in two."""
    features, classes = _draw_classes(noise=1.2)
    random, places = np.random.default_rng(1), np.arange(len(classes)) % _EACH
    observed = Observations(
        features=features,
        labels=np.where((classes < _CLASSES // 2) & (places < 8 + classes), classes, -1),
        frames=random.integers(1, 4, len(classes)),
        contexts=(classes + random.integers(2, size=(3, len(classes)))) % 4,
        previous=np.full(len(classes), -1),
    )
    partition = Partition.of(np.where(places < 26, classes, _CLASSES + classes), places % 3)
    space = Subspace(observed, Search.shrinkage, Search.power)
    labels = Labels(space.whitened(observed.labels), partition.components, Search.sharpness)
    neighbourhood = Neighbourhood.of(space.whitened(partition.categories), CpuEngine())
    return Evidence(Posterior(neighbourhood, partition, labels, Search.sharpness, Steadiness(observed, 0)))


def _probe_merge() -> Predictors:
    evidence = _build_evidence()
    return merge_predictors(evidence, candidate_pairs(evidence))


def _probe_keep() -> Predictors:
    evidence = _build_evidence()
    return keep_predictors(
        evidence, evidence.posterior.choices(evidence.observed.unlabelled, np.zeros(evidence.count, bool))
    )


def _probe_confidence() -> Predictors:
    """Of the search's own rows, and of the same rows as the classifier sees them."""
    evidence = _build_evidence()
    features = evidence.observed.features
    gaussians = GaussianMemory(rank=1).update(None, features, evidence.partition.categories)
    subclusters = components_of(evidence, np.zeros(len(features), bool))
    _, predicted = Scorer(MixtureHead(), subclusters, confidence.category_predictors(evidence), gaussians)(features)
    return dict(zip(confidence.NAMES, np.vstack([confidence.own_predictors(evidence), predicted]).T, strict=True))


def _probe_discount() -> Predictors:
    """The confidence network's probabilities are among them, so a new fit of that network changes them too."""
    evidence = _build_evidence()
    own = confidence.own_predictors(evidence)
    return confidence.discount_predictors(evidence, own, confidence.probabilities(fitted().confidence.arrays, own)[0])


@contextmanager
def _write_data_set(noise: float) -> Iterator[Path]:
    features, classes = _draw_classes(noise)
    with TemporaryDirectory() as folder:
        path, is_train = Path(folder, "classes.npz"), np.ones(len(classes), bool)
        np.savez(path, features=features, classes=classes, train=is_train, class_order=np.arange(_CLASSES), sessions=2)
        yield path


def _number_columns(prefix: str, rows: np.ndarray | list[tuple[float, ...]]) -> dict[str, np.ndarray]:
    return {f"{prefix} {number}": column for number, column in enumerate(np.transpose(rows))}


# The scripts import this module, so the probes that call them import them late.
def _probe_evidence() -> Predictors:
    from fit_evidence import clusters_of

    with _write_data_set(noise=0.7) as path:
        scores, _ = clusters_of(streams.quiet(streams.Data.load(path, validation=False), new=3))
    return _number_columns("score", scores)


def _probe_questions() -> Predictors:
    from fit_questions import mistakes

    with _write_data_set(noise=0.4) as path:
        questions = mistakes(path, 0)
    merges, splits = ([row for kind, row, _ in questions if kind == wanted] for wanted in ("merge", "split"))
    return _number_columns("merge", merges) | _number_columns("split", splits)


def _probe_labels() -> Predictors:
    from bench_labels import questions_about

    with _write_data_set(noise=0.4) as path:
        questions, *_ = questions_about(path, 0, 0.05)
    return _number_columns("label", [question.predictors for question in questions])


def _probe_animal() -> Predictors:
    """Six bursts of one camera. In every second one, a dark square crosses the scene."""
    from fit_animal_detector import examples

    random = np.random.default_rng(0)
    scene = random.integers(100, 230, (24, 32)).repeat(8, 0).repeat(8, 1)
    lines = ["path,truth,group,site"]
    with TemporaryDirectory() as folder:
        for burst, frame in np.ndindex(6, 3):
            pixels = scene * random.uniform(0.9, 1.05) + random.normal(0, 2, scene.shape)
            if burst % 2:
                pixels[20 * burst :, 20 + 70 * frame :][:40, :40] = 50
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(Path(folder, f"{burst}-{frame}.png"))
            lines.append(f"{burst}-{frame}.png,{'animal' if burst % 2 else 'empty'},{burst},weir")
        manifest = Path(folder, "survey.csv")
        manifest.write_text("\n".join(lines), "utf-8")
        found = examples(manifest)
    return _number_columns("burst", found["IN_BURST"].predictors) | _number_columns("site", found["AT_SITE"].predictors)


PROBES: dict[str, Callable[[], Predictors]] = {
    "merge": _probe_merge,
    "keep": _probe_keep,
    "confidence": _probe_confidence,
    "discount": _probe_discount,
    "evidence": _probe_evidence,
    "questions": _probe_questions,
    "labels": _probe_labels,
    "animal": _probe_animal,
}
