"""``--out``, in whichever format is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from fac.core.errors import FacError, unknown
from fac.core.types import Item, StrPath
from fac.exchange.destinations import check_folder, check_output, check_sidecar_folder
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Table, laid_out
from fac.exchange.table_files import check_writable, write_table

Format = Literal["camtrap-dp", "megadetector", "ecotaxa", "xmp"]


@dataclass(frozen=True)
class Output:
    out: StrPath | None
    format: Format | None
    survey: StrPath | None
    copy: bool

    @property
    def file(self) -> StrPath | None:
        """None for the formats that are folders."""
        return None if self.format in ("camtrap-dp", "xmp") else self.out

    def holds_pictures(self, folders: StrPath | None) -> bool:
        """Whether it, or the ``folders`` that are written with it, must pass the gate."""
        return self.format == "camtrap-dp" or (self.copy and folders is not None)

    def check(self, store: StrPath, sources: Iterable[StrPath], inputs: Iterable[StrPath | None] = ()) -> None:
        """Before any work is done. ``sources`` are where the photos are listed, and ``inputs`` other files."""
        if self.format not in (None, *get_args(Format)):
            raise unknown("format", str(self.format), get_args(Format))
        if self.format and self.out is None:
            raise FacError(f"--format {self.format} needs --out")
        if self.format == "camtrap-dp":
            check_folder(self.out, sources, "--out")
        elif self.survey is not None:
            raise FacError("--survey goes with --format camtrap-dp; add that, or leave it out")
        elif self.out is not None and self.format == "xmp":
            check_sidecar_folder(Path(self.out))
        elif self.out is not None:
            check_output(self.out, store, [*sources, *inputs])
            check_writable(Path(self.out))

    def write(self, table: Table, items: Sequence[Item], gate: Gate, others: Iterable[Item] = ()) -> Table:
        """``items`` are the rows' own, and ``others`` the rest of the store's. Returns the table, with notes."""
        if self.out is None:
            return table
        path, notes = Path(self.out), []
        if self.format == "xmp":
            from fac.exchange.sidecars import write_sidecars

            return write_sidecars(path, table, items, others)
        if self.format == "camtrap-dp":
            from fac.exchange.formats.camtrap_dp import write_camtrap_dp
            from fac.exchange.survey import read_survey

            survey = read_survey(self.survey, items)
            notes = write_camtrap_dp(path, items, table.rows, survey, gate, others, copy=self.copy)
        elif self.format == "megadetector":
            from fac.exchange.formats.megadetector import write_megadetector

            notes = write_megadetector(path, items, table.rows)
        elif self.format == "ecotaxa":
            from fac.exchange.formats.ecotaxa import write_ecotaxa

            notes = write_ecotaxa(path, items, table.rows)
        else:
            write_table(path, *laid_out(table.rows))
        return replace(table, notes=table.notes + notes)
