"""`fac.add`: take the next batch, and sort it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fac.core.devices import device_of_loop
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.recipe import Fit
from fac.core.types import StrPath
from fac.extraction.extract import extract
from fac.extraction.import_features import import_rows
from fac.extraction.session_changes import ImportResult
from fac.review.session import ReviewSession
from fac.review.suggest import Suggester, choose_name_list
from fac.runs.discover import Discovery, discover
from fac.runs.suggestions import Suggestion
from fac.sources.feature_files import is_feature_file
from fac.sources.listing import ClassRole, SourceOptions, has_session_column, list_photos
from fac.store.root import DEFAULT_STORE, Store
from fac.store.spaces import Space


@dataclass(frozen=True)
class Added:
    session: int | None  # that the images went to; None where the store had them all, or a manifest gave their sessions
    intake: ImportResult
    discovery: Discovery
    suggestions: list[Suggestion] = field(default_factory=list)  # for the unnamed categories, from the list of names
    suspect_labels: int = 0  # how many labels look wrong, where the batch had labels
    notes: list[str] = field(default_factory=list)


def add(
    source: StrPath,
    *,
    names: StrPath | None = None,
    names_model: str | None = None,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    backbone: str | None = None,
    weights: StrPath | None = None,
    image_size: int | None = None,
    fit: Fit | None = None,
    fixed_camera: bool | None = None,
    adapt: bool | None = None,
    settings: Mapping[str, object] | None = None,
    classes: ClassRole | None = None,
    root: StrPath | None = None,
    layout: str | None = None,
    threshold: float | None = None,
    views: int | None = None,
    keep_tokens: bool = False,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Added:
    """Take photos, or a file of features, as the next session, and sort them. The options are those of `extract`.

    In the first batch, each sub-folder is a class. Photos that an earlier batch has are passed over, so a folder that
    has grown can be added again. A labelled folder goes back to its own session, and a manifest's new labels
    go to the sessions that have those photos.

    ``names`` is a checklist, as for `suggest`, whose ``model`` is ``names_model`` here. Each unnamed category then gets
    the name that fits it as a suggestion, in this batch and in later ones. With ``names``, sub-folders are classes only
    if ``classes`` or ``layout`` says so.
    """
    path, feature_store = Path(source), Store(store)
    for_photos: dict[str, Any] = {"backbone": backbone, "weights": weights, "image_size": image_size, "fit": fit}
    for_photos |= {"fixed_camera": fixed_camera, "adapt": adapt, "settings": settings}
    for_photos |= {"root": root, "layout": layout, "threshold": threshold}
    for_photos |= {"views": views, "keep_tokens": keep_tokens, "scheduler": scheduler}
    is_features = is_feature_file(path)
    if is_features:
        _check_not_given(for_photos | {"names": names, "names_model": names_model}, source)
    name_list = choose_name_list(feature_store, names, names_model)
    if names_model and not name_list:
        raise FacError("--names-model needs a list of names; give one with --names FILE")
    suggester = Suggester(name_list, device, progress) if name_list else None
    if suggester and (names or names_model):
        suggester.check_model()
    notes = []

    with feature_store.writing_once_there():
        target = feature_store.space_in_use(space)
        session = None
        if not has_session_column(path):
            if not is_features and classes in (None, "label"):
                session = _find_labelled_session(path, feature_store, target, SourceOptions(root, layout, threshold))
            session = _number_next_session(feature_store, target) if session is None else session
        if names and not classes and not layout and session == 0 and path.is_dir() and not target.session(0).exists:
            classes = "ignore"
            if any(entry.is_dir() for entry in path.iterdir()):
                notes.append("with --names, sub-folders are not taken as classes unless you give --labelled")
        if is_features and session is not None:
            intake = import_rows(path, session, feature_store, target, classes=classes or "label", adding=True)
        else:
            classes = classes or _choose_class_role(path, session, target, layout)
            common: dict[str, Any] = {"store": store, "space": target.name, "device": device, "precision": precision}
            intake = extract(path, session, classes=classes, progress=progress, **common, **for_photos)
        found = discover(store=store, space=target.name, device=device_of_loop(device), progress=progress)
        suggested: list[Suggestion] = []
        if suggester:
            suggested, its_notes = _suggest_names(suggester, feature_store)
            notes += its_notes
        has_labels = any(change.classes and change.added + change.changed for change in intake.sessions)
        suspects = len(ReviewSession(store, found.run).suspect_labels()) if has_labels else 0
    is_stored = any(change.session == session for change in intake.sessions)  # or it only labelled earlier photos
    return Added(session if is_stored else None, intake, found, suggested, suspects, notes)


def _check_not_given(for_photos: Mapping[str, object], source: StrPath) -> None:
    """Refuse these options for a file of features. A switch that is off asks for nothing, except for ``adapt``."""
    for name, value in for_photos.items():
        if value or (name == "adapt" and value is not None):
            flag = "set" if name == "settings" else name.replace("_", "-")
            raise FacError(f"--{flag} is for photos, and {source} holds features; leave it out")


def _suggest_names(suggester: Suggester, store: Store) -> tuple[list[Suggestion], list[str]]:
    """Return suggestions and notes. The batch is in the store by now, so a failure is only a note."""
    with store.writing():
        store.names.write_list(suggester.name_list)
        try:
            result = suggester.suggest(ReviewSession(store.folder, None))
        except FacError as error:
            return [], [f"no names were suggested, and fac suggest tries again: {error}"]
    return result.suggestions, result.notes


def _number_next_session(store: Store, space: Space) -> int:
    """Number the next session. A finished one counts even if its folder has been deleted."""
    finished = (len(run.steps) for run in store.runs().values() if run.space == space.name)
    return max([0, *finished, *(number + 1 for number in space.numbers())])


def _find_labelled_session(source: Path, store: Store, space: Space, options: SourceOptions) -> int | None:
    """Find the labelled session that this source made, if it still lists half of those photos with the same labels."""
    place = str(source.resolve())
    for number in space.numbers():
        session = space.session(number)
        summary = store.index.summary(session)
        if place not in (summary.inputs or ()) or not 0 < summary.labelled == summary.images:
            continue
        listings = session.listings()  # a detector's file or a manifest may have become the source of some rows
        rows = [item for item in session.items() if place in (item.source, *listings.get(item.id, ()))]
        stored = [(item.place, item.label) for item in rows]
        with suppress(FacError):  # it may be another card in the same place
            listed = list_photos(source, number, classes="label", options=options)[0][number]
            labelled = {(item.place, item.label) for item in listed}
            if stored and 2 * sum(pair in labelled for pair in stored) >= len(stored):
                return number
    return None


def _choose_class_role(source: Path, session: int | None, space: Space, layout: str | None) -> ClassRole | None:
    if layout or session is None or not source.is_dir():
        return None
    if space.session(session).exists:
        return "label"
    return "ignore" if session == 0 and not any(entry.is_dir() for entry in source.iterdir()) else None
