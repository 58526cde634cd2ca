"""`fac.predict`: sorting new photos or features into the categories so far, learning nothing."""

from dataclasses import replace
from pathlib import Path

from fac.core.arrays import check_width
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.types import Skipped, StrPath
from fac.exchange.output import Format, Output
from fac.exchange.predictor import Predictor
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Table, list_excluded
from fac.extraction.input_warnings import warn_of_times
from fac.extraction.unstored_photos import BackboneSpec, UnstoredPhotos
from fac.runs.finished_run import FinishedRun
from fac.sources.feature_files import is_feature_file, read_features
from fac.sources.hashing import hash_listed
from fac.sources.listing import SourceOptions, list_all_photos
from fac.store.root import DEFAULT_STORE, Store


def predict(
    source: StrPath,
    *,
    out: StrPath | None = None,
    format: Format | None = None,
    survey: StrPath | None = None,
    folders: StrPath | None = None,
    copy: bool = False,
    with_people: bool = False,
    with_gps: bool = False,
    model: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    root: StrPath | None = None,
    layout: str | None = None,
    threshold: float | None = None,
    weights: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> Table:
    """Sort a folder, a manifest, a photo or a feature file into the categories so far. The store is not changed.

    ``out``, ``format``, ``survey``, ``folders``, ``copy``, ``with_people`` and ``with_gps`` are as in `export`, and
    ``root``, ``layout`` and ``threshold`` as in `extract`. With ``model``, a file that `export` wrote, no store is
    needed. ``weights`` is where the backbone's own checkpoint lies now, if it has moved.
    """
    path = Path(source)
    if model is not None and run is not None:
        raise FacError("a model file holds one run; leave out --run or --model")
    output = Output(out, format, survey, folders, copy, progress)
    output.check(store, [each for each in (path, model, weights) if each is not None])
    finished = FinishedRun(store, run) if model is None else None
    predictor = Predictor.from_run(finished) if finished else Predictor.load(str(model))
    predictor = predictor.on(device)
    skipped: list[Skipped] = []
    if is_feature_file(path):
        if predictor.model.backbone:
            raise FacError(f"the run {predictor.run} has tuned its own backbone, so it needs photos, not features")
        items, (features, *_) = read_features(path)
        check_width(features, predictor.origin.width, str(path), "use the backbone that made them")
        results = predictor.classify(items, features)
    else:
        listed, unread = list_all_photos(path, SourceOptions(root, layout, threshold))
        owner = f"the space {finished.space.name!r}" if finished else f"the model {model}"
        if model is not None and weights is None:
            weights = predictor.find_checkpoint(Path(model), Store(store))
        tuned = predictor.model.backbone
        backbone = BackboneSpec(
            owner, predictor.origin.recipe, predictor.adapter, predictor.backgrounds, tuned, weights, device, precision
        )
        # The store's features are of no use to a run that has tuned the backbone since.
        cached = finished.space.sessions() if finished and not tuned else []
        photos = UnstoredPhotos(backbone, cached, progress)
        results = []
        for batch, features in photos.features([item for item in listed if not item.excluded_as]):
            results += predictor.classify(batch, features)
        results += list_excluded(hash_listed([item for item in listed if item.excluded_as], [], progress))
        skipped = unread + photos.skipped
    notes = (finished.caveats() if finished else []) + warn_of_times([result.item for result in results])
    gate = Gate(with_people, with_gps)
    if output.holds_pictures:
        gate = gate.for_prediction(results, predictor.people, finished)
    table = output.write(predictor.run, results, gate)
    return replace(table, skipped=skipped + table.skipped, notes=notes + table.notes)
