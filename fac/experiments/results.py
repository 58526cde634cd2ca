"""What a sweep or a paper's table returns."""

from dataclasses import dataclass, field
from typing import Any

from fac.core.frames import data_frame, html_table
from fac.experiments.runner import Work
from fac.experiments.tables import ResultTable, cells, list_notes, list_summaries, list_trials


@dataclass(frozen=True)
class Results(ResultTable):
    work: Work
    files: list[str] = field(default_factory=list)

    def to_frame(self, *, trials: bool = False) -> Any:
        """A pandas data frame as in results.csv, a row a variant and data set; or with ``trials`` as in trials.csv."""
        header, *rows = list_trials(self) if trials else list_summaries(self)
        return data_frame(list(map(str, header)), rows)

    def _repr_html_(self) -> str:
        header, *rows = cells(self)
        return html_table(self.caption, header, rows, list_notes(self))
