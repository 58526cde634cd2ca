"""What one session is to take from a source of photos, worked out before anything is written."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.backbone.images import elongation, why_unreadable
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.text import counted
from fac.core.types import Item, Skipped, session_title
from fac.extraction.session_changes import SessionChange, check_classes, describe_change, merge_items
from fac.store.sessions import Session

_MEASURED_FRAMES = 40


@dataclass
class PhotoPlan:
    session: Session
    listed: list[Item]  # hashed
    unread: list[Skipped]  # listed, but not to be opened
    kept: list[Item]  # rows from before that the listing is merged into
    failures: dict[str, str] = field(default_factory=dict)  # why an image would not decode, by hash

    def lacking(self) -> list[Item]:
        """One item for each content that still needs features."""
        wanted = (item for item in self.listed if item.hash not in self.session.shards)
        return list({item.hash: item for item in wanted if item.hash not in self.failures}.values())

    def retry_skipped(self) -> None:
        """Note which files that were skipped before still fail, so that they alone load no backbone."""
        skipped = {entry.path for entry in self.session.skipped()}
        for item in self.lacking():
            if item.path in skipped and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason

    def rows(self) -> list[Item]:
        return merge_items(self.kept, [item for item in self.listed if item.hash not in self.failures])

    def check(self, source: Path, *, needs_labels: bool) -> None:
        """Refuse a source that gives the session nothing, or too few classes. Opens as few files as it can."""
        check_images(self.session.key, len(self.rows()))
        kept_paths = {item.path for item in self.kept}
        if not any(entry.path in kept_paths for entry in self.unread) and not any(self._readable(self.listed)):
            first = self.skipped()[0]
            raise FacError(
                f"no image of {source} for {session_title(self.session.key)} can be read "
                f"({first.path}: {first.reason}); check the files and their paths"
            )
        if self.session.key != 0:
            return
        labels: set[str] = set()
        for item in self._readable(row for row in self.rows() if row.label and row.label not in labels):
            labels.add(item.label)
            if len(labels) > 1:
                break
        check_classes(0, labels, str(source))
        if needs_labels and not labels:
            raise FacError(
                f"{source} has no labels for session 0; put each class in a sub-folder, "
                "give a manifest with a label column, or pass --unlabelled"
            )

    def skipped(self) -> list[Skipped]:
        failed = [Skipped(item.path, self.failures[item.hash]) for item in self.listed if item.hash in self.failures]
        # A photo that has been archived since it was embedded is still in the session.
        archived = {item.path for item in self.kept}
        return [*(entry for entry in self.unread if entry.path not in archived), *failed]

    def write(self, *, forget_skipped: bool) -> SessionChange:
        before, after, skipped = self.session.items(), self.rows(), self.skipped()
        seen = {entry.path for entry in self.unread} | {item.path for item in self.listed}
        others = [entry for entry in self.session.skipped() if entry.path not in seen and Path(entry.path).exists()]
        self.session.write(after, sorted(skipped + ([] if forget_skipped else others), key=lambda entry: entry.path))
        self.session.forget_hashed()
        return describe_change(self.session.key, before, after, skipped)

    def notes(self, source: str) -> Iterator[str]:
        present = {item.path for item in self.listed}
        if gone := sum(item.source == source and item.path not in present for item in self.rows()):
            yield (
                f"{session_title(self.session.key)} keeps {counted(gone, 'image')} that can no longer be read; "
                "pass --replace to drop them"
            )

    def _readable(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if item.hash not in self.session.shards and (reason := why_unreadable(item)):
                self.failures[item.hash] = reason
            else:
                yield item


def long_frame_notes(items: Sequence[Item]) -> list[str]:
    """Judged by the headers of a sample."""
    sample = items[:: len(items) // _MEASURED_FRAMES + 1]
    if 4 * (long := sum(elongation(item) >= 2 for item in sample)) < max(len(sample), 1):
        return []
    return [
        f"about {long / len(sample):.0%} of these images are at least twice as long as they are wide, and the backbone "
        "sees only their central squares; to show it all of each, extract into another --space with --fit pad"
    ]


def still_listed(rows: Sequence[Item], manifest: str, listed: Sequence[Item]) -> list[Item]:
    """The rows, less those that came from the manifest and have been taken out of it."""
    ids, places = {item.id for item in listed}, {item.place for item in listed}
    return [row for row in rows if row.source != manifest or row.id in ids or row.place in places]
