"""One session of a feature space: its table of images, and their features."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.files import IMAGE_SUFFIXES
from fac.core.groups import item_groups
from fac.core.text import counted
from fac.core.types import Item, SessionKey, Skipped, item_times, session_title
from fac.store.codecs import read_texts, reading_hdf5, write_texts, writing_hdf5
from fac.store.shards import Shards

_REMOVED = "removed"
# The dataset that holds each field of an `Item`, in the order of the fields. All of them hold text.
_DATASETS = {field.name: field.name for field in fields(Item)} | {"excluded_as": "apart"}
_OPTIONAL_DATASETS = ("box", "frame", "taken", "apart", "subject", "p_animal")  # left out where all are empty

Cells = dict[str, str]  # a row's label, truth and other columns
# For the rows that several sources have listed, by id and source: the cells in which that source differs from the row.
Listings = dict[str, dict[str, Cells]]


@dataclass(frozen=True)
class Summary:
    """What can be known of a session without reading its rows."""

    images: int
    labelled: int
    classes: int  # among the labels
    distinct: int  # images that are not copies of one another
    with_truth: int
    skipped: int
    digest: str  # of all that every method sees; empty if all its frames are excluded, so that runs pass it over
    sites: str = ""  # a digest of them, if there are any
    times: str | None = None  # likewise; None in a table from before format 3
    # The manifests, feature files and folders that list the images, and the files that are not named as photos are.
    inputs: tuple[str, ...] | None = None  # None before format 3
    added: str = ""  # the day on which it was first written, from format 3 on


class SessionFiles:
    """The images of one session, or of the test set, and their features in one space."""

    def __init__(self, folder: Path, key: SessionKey) -> None:
        self.key = key
        self.folder = folder
        self.shards = Shards(folder, "features")
        self.table_path = folder / "images.h5"

    @property
    def exists(self) -> bool:
        return self.table_path.exists()

    @property
    def is_removed(self) -> bool:
        """Whether the session was taken out on purpose. One whose folder is simply gone is not."""
        return not self.exists and (self.folder / _REMOVED).exists()

    def remove(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _REMOVED).touch()
        self.table_path.unlink(missing_ok=True)
        for path in list(self.folder.iterdir()):
            if path.name != _REMOVED:
                path.unlink(missing_ok=True)

    def summary(self) -> Summary:
        with self._reading() as file:
            return msgspec.json.decode(file.attrs["summary"], type=Summary)

    def full_summary(self) -> Summary:
        """Read the summary, and work out from the rows what an earlier format left out of it."""
        summary = self.summary()
        if summary.inputs is not None:
            return summary
        items = self.items()
        return replace(summary, times=times_digest(items), inputs=_list_inputs(items, {}))

    def items(self) -> list[Item]:
        if not self.exists:
            return []
        with self._reading() as file:
            return _read_items(file)

    def listings(self) -> Listings:
        if not self.exists:
            return {}
        with self._reading() as file:
            return json.loads(file["listings"][()]) if "listings" in file else {}

    def excluded(self) -> list[Item]:
        """List the excluded frames, which have no features: those marked as empty, or as people or vehicles."""
        if not self.exists:
            return []
        with self._reading() as file:
            return _read_items(file["kept_apart"]) if "kept_apart" in file else []

    def skipped(self) -> list[Skipped]:
        if not self.exists:
            return []
        with self._reading() as file:
            return list(map(Skipped, read_texts(file, "skipped/path"), read_texts(file, "skipped/reason")))

    def features(self, items: Sequence[Item]) -> np.ndarray:
        """(n, d) float32, a row for each of this session's ``items``."""
        if missing := sum(item.hash not in self.shards for item in items):
            raise FacError(
                f"{session_title(self.key)} has lost the features of {counted(missing, 'image')}; "
                "fac verify says how to rebuild them"
            )
        return self.shards.read([item.hash for item in items])

    def write(
        self,
        items: Sequence[Item],
        skipped: Sequence[Skipped],
        excluded: Sequence[Item] = (),
        listings: Listings | None = None,
        added: str | None = None,
    ) -> None:
        """Make these the session's images, whose features must be in its shards. Listings stay unless given."""
        earlier = self.listings()
        listings = earlier if listings is None else listings
        listings = {item.id: listings[item.id] for item in items if item.id in listings}
        has_same_rows = listings == earlier and list(items) == self.items()
        if has_same_rows and list(skipped) == self.skipped() and list(excluded) == self.excluded():
            return
        if self.exists:
            added = self.summary().added
        seen = [(item.id, item.hash, item.label, group) for item, group in zip(items, item_groups(items), strict=True)]
        seen += [
            (item.id, item.hash, item.subject, _spell_probability(item.p_animal)) for item in items if item.subject
        ]
        summary = Summary(
            images=len(items),
            labelled=sum(bool(item.label) for item in items),
            classes=len({item.label for item in items} - {""}),
            distinct=len({item.hash for item in items}),
            with_truth=sum(bool(item.truth) for item in items),
            skipped=len(skipped),
            digest=digest(seen) if items else "",
            sites=sites_digest(items),
            times=times_digest(items),
            inputs=_list_inputs([*items, *excluded], listings),
            added=date.today().isoformat() if added is None else added,
        )
        with writing_hdf5(self.table_path) as file:
            file.attrs["summary"] = json.dumps(asdict(summary))
            _write_items(file, items)
            if excluded:
                _write_items(file.create_group("kept_apart"), excluded)
            if listings:
                file["listings"] = json.dumps(listings)
            write_texts(file, "skipped/path", [entry.path for entry in skipped])
            write_texts(file, "skipped/reason", [entry.reason for entry in skipped])
        (self.folder / _REMOVED).unlink(missing_ok=True)

    def save_hashed(self, items: Sequence[Item]) -> None:
        """Keep what has been learnt of files before their table is written, so that they need not be read again."""
        with writing_hdf5(self.folder / f"hashed-{digest([item.place for item in items])[:16]}.h5") as file:
            _write_items(file, items)

    def read_hashed(self) -> list[Item]:
        """List the files that `save_hashed` has recorded."""
        items = []
        for path in self.folder.glob("hashed-*.h5"):
            with reading_hdf5(path, "delete it") as file:
                items += _read_items(file)
        return items

    def forget_hashed(self) -> None:
        for path in self.folder.glob("hashed-*.h5"):
            path.unlink()

    def _reading(self) -> AbstractContextManager[h5py.File]:
        return reading_hdf5(
            self.table_path, f"delete it if it is there, then extract or import {session_title(self.key)}"
        )


def _write_items(group: h5py.Group, items: Sequence[Item]) -> None:
    table = {name: [getattr(item, field) for item in items] for field, name in _DATASETS.items()}
    table["p_animal"] = list(map(_spell_probability, table["p_animal"]))
    table["columns"] = [json.dumps(cells) if cells else "" for cells in table["columns"]]
    for name, texts in table.items():
        if name not in _OPTIONAL_DATASETS or any(texts):
            write_texts(group, name, texts)


def _read_items(group: h5py.Group) -> list[Item]:
    """A field that the file lacks is empty."""
    nothing = [""] * len(group["hash"])
    table: dict[str, list[Any]] = {
        field: read_texts(group, name) if name in group else nothing for field, name in _DATASETS.items()
    }
    table["p_animal"] = [float(text) if text else None for text in table["p_animal"]]
    cells = ",".join([text or "{}" for text in table["columns"]])
    table["columns"] = json.loads(f"[{cells}]")  # which is faster than row by row
    return list(map(Item, *table.values()))


def _spell_probability(p_animal: float | None) -> str:
    """A session's digest holds this text, so it must not change."""
    return "" if p_animal is None else f"{p_animal:.3f}"


def _list_inputs(items: Sequence[Item], listings: Listings) -> tuple[str, ...]:
    others = {item.path for item in items if f".{item.path.rpartition('.')[2].lower()}" not in IMAGE_SUFFIXES}
    return tuple(sorted(others.union((item.source for item in items), *listings.values()) - {""}))


def sites_digest(items: Sequence[Item]) -> str:
    sites = [item.site for item in items]
    return digest(sites) if any(sites) else ""


def times_digest(items: Sequence[Item]) -> str:
    times = item_times(items)
    return "" if np.isnan(times).all() else digest(list(map(str, times.tolist())))


def find_features(sessions: Sequence[SessionFiles], items: Sequence[Item]) -> Mapping[SessionFiles, list[str]]:
    """Find the sessions that already hold features of the items, with the hashes to take from each."""
    found: dict[SessionFiles, list[str]] = {}
    wanted = dict.fromkeys(item.hash for item in items)
    places = {content: place for place, content in enumerate(wanted)}
    for session in sessions:
        if wanted and (held := session.shards.among(wanted.keys())):
            found[session] = sorted(held, key=places.__getitem__)
            for content in held:
                del wanted[content]
    return found
