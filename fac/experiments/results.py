"""Trials, gathered over their seeds into the rows of a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from fac.compute.processes import Failure
from fac.core.errors import unknown
from fac.experiments.runner import Work
from fac.experiments.trial import TrialResult

TITLES = {
    "last": "Last",
    "old": "Old",
    "new": "New",
    "forgetting": "Forgetting",
    "count_error": "Count error",
    "found": "Found a session",
    "pseudo_labels": "Pseudo-labels",
    "m_all": "M_all",
    "m_o": "M_o",
    "m_f": "M_f",
    "m_d": "M_d",
    "kmeans_change": "k-means change",
    "linear_change": "Linear probe change",
    "seconds": "Seconds",
}
LOWER_IS_BETTER = frozenset({"forgetting", "count_error", "m_f", "seconds"})


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # the sample's; None for one seed


@dataclass(frozen=True)
class Trial:
    seed: int
    figures: Mapping[str, float]
    error: str | None


@dataclass(frozen=True)
class VariantRow:
    name: str
    options: Mapping[str, object]  # as in a grid
    figures: Mapping[str, Spread]  # over the seeds that did not fail
    curves: Mapping[str, list[Spread | None]]  # by session: accuracy, pseudo_labels, and the probes kmeans and linear
    trials: list[Trial]
    notes: list[str]
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Results:
    title: str
    columns: list[str]  # the figures that its tables show
    rows: list[VariantRow]
    work: Work
    notes: list[str]
    files: list[str] = field(default_factory=list)


def title_of(figure: str) -> str:
    if session := re.fullmatch(r"pseudo_labels_([0-9]+)", figure):
        return f"Pseudo-labels {session[1]}"
    if figure not in TITLES:
        raise unknown("figure", figure, TITLES)
    return TITLES[figure]


def gather(name: str, options: Mapping[str, object], ends: Mapping[int, TrialResult | Failure]) -> VariantRow:
    trials = [
        Trial(seed, {}, end.reason) if isinstance(end, Failure) else Trial(seed, _scalars(end), None)
        for seed, end in ends.items()
    ]
    outcomes = [end for end in ends.values() if isinstance(end, TrialResult)]
    names = dict.fromkeys(figure for trial in trials for figure in trial.figures)
    spreads = {figure: _spread([trial.figures.get(figure) for trial in trials]) for figure in names}
    series: dict[str, Sequence[Sequence[float | None]]] = {
        "accuracy": [outcome.figures.overall for outcome in outcomes],
        "pseudo_labels": [outcome.figures.assigned for outcome in outcomes],
        "kmeans": [[probe.kmeans for probe in outcome.probes] for outcome in outcomes],
        "linear": [[probe.linear for probe in outcome.probes] for outcome in outcomes],
    }
    curves = {curve: list(map(_spread, zip(*seeds, strict=True))) for curve, seeds in series.items() if any(seeds)}
    notes = [note for outcome in outcomes for note in outcome.notes]
    for error in dict.fromkeys(trial.error for trial in trials if trial.error):
        seeds = [str(trial.seed) for trial in trials if trial.error == error]
        which = f" at seed {', '.join(seeds)}" if len(seeds) < len(trials) else ""
        notes.append(f"failed{which}: {error}")
    figures = {figure: spread for figure, spread in spreads.items() if spread}
    return VariantRow(name, options, figures, curves, trials, list(dict.fromkeys(notes)))


def _scalars(outcome: TrialResult) -> dict[str, float]:
    figures, probes = outcome.figures, outcome.probes
    later = {f"pseudo_labels_{session}": share for session, share in enumerate(figures.assigned) if session}
    values = {name: getattr(figures, name, None) for name in TITLES} | later
    for name, spread in [("found", _spread(figures.found)), ("pseudo_labels", _spread(figures.assigned[1:]))]:
        values[name] = spread.mean if spread else None
    if probes:
        values["kmeans_change"], values["linear_change"] = (
            probes[-1].kmeans - probes[0].kmeans,
            probes[-1].linear - probes[0].linear,
        )
    return {name: value for name, value in (values | {"seconds": outcome.seconds}).items() if value is not None}


def _spread(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(fmean(known), stdev(known) if known[1:] else None) if known else None
