"""The outputs that `export` and `predict` share: ``--out`` in any format, and ``--folders``."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from fac.core.errors import FacError, unknown
from fac.core.progress import Progress
from fac.core.types import Item, StrPath
from fac.exchange.destinations import check_folder, check_outputs, check_sidecar_folder
from fac.exchange.folders import write_folders
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Result, Table, Written, tabulate
from fac.exchange.table_files import write_table

Format = Literal["camtrap-dp", "megadetector", "ecotaxa", "xmp"]


@dataclass(frozen=True)
class Output:
    out: StrPath | None
    format: Format | None
    survey: StrPath | None
    folders: StrPath | None
    copy: bool
    progress: Progress

    @property
    def holds_pictures(self) -> bool:
        """Whether the gate will be asked, and so must know who is in the photos."""
        return self.format == "camtrap-dp" or (self.copy and self.folders is not None)

    def check(self, store: StrPath, inputs: Collection[StrPath], other_outputs: Iterable[StrPath | None] = ()) -> None:
        """Refuse options that do not go together, and outputs that would do harm."""
        if self.format not in (None, *get_args(Format)):
            raise unknown("format", str(self.format), get_args(Format))
        if self.format and self.out is None:
            raise FacError(f"--format {self.format} needs --out")
        if self.survey is not None and self.format != "camtrap-dp":
            raise FacError("--survey goes with --format camtrap-dp; add that, or leave it out")
        files = list(other_outputs)
        if self.format == "camtrap-dp":
            check_folder(self.out, inputs, "--out")
        elif self.format == "xmp":
            check_sidecar_folder(Path(str(self.out)))
        else:
            files.append(self.out)
        check_outputs(files, store, inputs)
        check_folder(self.folders, inputs)

    def write(self, run: str, results: Sequence[Result], gate: Gate, stored: Iterable[Item] = ()) -> Table:
        """Return the table of what was written: the rows that went into ``out``, or else into the folders.

        ``stored`` are all the images of the store that the ``results`` are from.
        """
        outputs: dict[StrPath, Written] = {}
        if self.folders is not None:
            folder = Path(self.folders)
            outputs[self.folders] = write_folders(folder, results, gate, copy=self.copy, progress=self.progress)
        if self.out is not None and self.format:
            outputs[self.out] = self._write_format(Path(self.out), results, gate, stored)
        elif self.out is not None:
            outputs[self.out] = Written(results, [])
        rows = [result.to_row() for result in ([*outputs.values()][-1].results if outputs else results)]
        if self.out is not None and not self.format:
            write_table(Path(self.out), *tabulate(rows))
        return Table(
            run=run,
            rows=rows,
            skipped=[entry for output in outputs.values() for entry in output.skipped],
            notes=[note for output in outputs.values() for note in output.notes],
            written={str(path): len(output.results) for path, output in outputs.items()},
        )

    def _write_format(self, path: Path, results: Sequence[Result], gate: Gate, stored: Iterable[Item]) -> Written:
        if self.format == "xmp":
            from fac.exchange.formats.xmp import write_sidecars

            return write_sidecars(path, results, stored)
        if self.format == "megadetector":
            from fac.exchange.formats.megadetector import write_megadetector

            return write_megadetector(path, results)
        if self.format == "ecotaxa":
            from fac.exchange.formats.ecotaxa import write_ecotaxa

            return write_ecotaxa(path, results)
        from fac.exchange.formats.camtrap_dp import write_camtrap_dp

        return write_camtrap_dp(path, results, self.survey, gate, stored, copy=self.copy)
