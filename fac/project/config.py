"""``fac.toml``: where a project's store and photos are. Its paths start at its own folder."""

from pathlib import Path

import msgspec

from fac.core.errors import FacError
from fac.core.files import atomic_write

PROJECT_FILE = "fac.toml"


class Data(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    manifest: str
    root: str | None = None  # where the manifest's paths start; by default its own folder
    dataset: str | None = None  # which public benchmark it is
    features: bool = False  # whether the manifest lists rows of feature files, and not photos


class Project(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    store: str | None = None
    data: Data | None = None


def read_project(folder: Path) -> Project:
    path = folder / PROJECT_FILE
    if not path.exists():
        return Project()
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Project)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FacError(f"{path} cannot be read: {error}; correct it, or run fac init --force") from error


def write_project(folder: Path, project: Project, comment: str) -> None:
    with atomic_write(folder / PROJECT_FILE) as temporary:
        temporary.write_bytes(f"# {comment}\n\n".encode() + msgspec.toml.encode(project))
