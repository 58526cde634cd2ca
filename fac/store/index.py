"""A cache of what would otherwise take a file of every session to find out. A stale or damaged part is ignored."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.store.codecs import read_json, write_sealed_json
from fac.store.sessions import SessionFiles, Summary


@dataclass(frozen=True)
class _Tables:
    summaries: dict[str, tuple[str, Summary]]  # by space and session, with the stamp of the table


class Index:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tables_path = folder / "tables.json"

    def summary(self, session: SessionFiles) -> Summary:
        """Return a session's full summary, from the index unless its table has changed."""
        stamp, summary = self._tables.summaries.get(_index_key(session), ("", None))
        return summary if summary and stamp == _stamp(session.table_path) else session.full_summary()

    def save_summaries(self, sessions: Iterable[SessionFiles]) -> None:
        summaries = {}
        for session in sessions:
            with suppress(FacError):  # damage is for the command that needs that table to report
                summaries[_index_key(session)] = _stamp(session.table_path), self.summary(session)
        write_sealed_json(self._tables_path, _Tables(summaries))

    def run_path(self, name: str) -> Path:
        return self.folder / f"run-{name}.h5"

    @cached_property
    def _tables(self) -> _Tables:
        return _read_tables(self._tables_path.absolute(), _stamp(self._tables_path))


@lru_cache(1)
def _read_tables(path: Path, _stamp: str) -> _Tables:
    with suppress(OSError, FacError):
        return read_json(path, _Tables)
    return _Tables({})


def stamp_of_files(folder: Path, names: Iterable[str]) -> str:
    """Make a digest that changes if any of the files does, but not if the store is moved."""
    prefix = f"{folder}{os.sep}"
    return digest([(name, _stamp(prefix + name)) for name in names])


def _stamp(path: Path | str) -> str:
    try:
        info = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
    except OSError:
        return ""
    return f"{info.st_size}:{info.st_mtime_ns}"


def _index_key(session: SessionFiles) -> str:
    return "/".join(session.folder.parts[-2:])
