"""The rows of a table, each of which summarises a variant's trials over their seeds and class orders."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from statistics import fmean, stdev

from fac.compute.processes import Failure
from fac.core.digests import digest
from fac.core.errors import unknown
from fac.core.text import counted
from fac.evaluation.provenance import Provenance, record_provenance
from fac.experiments.grid import PlannedRow, Repeat
from fac.experiments.trial import Plan, TrialResult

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
    "seen": "Seen before",
    "unseen": "Seen last",
    "kmeans_change": "k-means change",
    "linear_change": "Linear probe change",
    "seconds": "Seconds",
}
_LOWER_IS_BETTER = frozenset({"forgetting", "count_error", "m_f", "seconds"})
EVERY_LABEL = "every label"


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # the sample's; None for one trial


@dataclass(frozen=True)
class Trial:
    seed: int
    class_order: int | None  # None for the stored one
    figures: Mapping[str, float]
    error: str | None


@dataclass(frozen=True)
class VariantRow:
    name: str
    options: Mapping[str, object]  # as in a grid
    figures: Mapping[str, Spread]  # over the trials that did not fail
    curves: Mapping[str, list[Spread | None]]  # by session: accuracy, pseudo_labels, and the probes kmeans and linear
    trials: list[Trial]
    notes: list[str]
    published: Mapping[str, float] = field(default_factory=dict)
    told: list[str] = field(default_factory=list)  # what it was given beside the first session's labels
    provenance: Provenance | None = None  # None where it did not run
    data: str = ""  # the name of its data set, where the sweep names them
    measured_on: str = ""  # the data, protocol, backbone and matching, in words
    classes: list[int] = field(default_factory=list)  # how many each session has, returning ones included
    best: list[str] = field(default_factory=list)  # the figures in which none of its rivals does better


def find_title(figure: str) -> str:
    if session := re.fullmatch(r"pseudo_labels_([0-9]+)", figure):
        return f"Pseudo-labels {session[1]}"
    if figure not in TITLES:
        raise unknown("figure", figure, TITLES)
    return TITLES[figure]


def summarise_trials(
    planned: PlannedRow, plans: Mapping[Repeat, Plan | Failure], results: Mapping[str, TrialResult | Failure]
) -> VariantRow:
    """Make a variant's row from its trials' plans, and from the ``results`` under their keys."""
    trials = []
    finished: list[tuple[Plan, TrialResult]] = []
    for repeat, plan in plans.items():
        result = results[plan.key] if isinstance(plan, Plan) else plan
        if isinstance(result, Failure):
            trials.append(Trial(*repeat, {}, result.reason))
        else:
            assert isinstance(plan, Plan)
            trials.append(Trial(*repeat, _list_figures(result), None))
            finished.append((plan, result))
    names = dict.fromkeys(name for trial in trials for name in trial.figures)
    spreads = {name: _summarise([trial.figures.get(name) for trial in trials]) for name in names}
    figures = {name: spread for name, spread in spreads.items() if spread}
    curves = _average_curves([result for _, result in finished])
    notes = dict.fromkeys([note for _, result in finished for note in result.notes] + _describe_failures(trials))
    row = VariantRow(planned.name, planned.variant.axes(), figures, curves, trials, list(notes), data=planned.data)
    if not finished:
        return row

    plan, result = finished[0]
    seeds = list(dict.fromkeys(trial.seed for trial in trials))
    return replace(
        row,
        told=_list_told(planned, plan),
        provenance=_record_provenance([plan for plan, _ in finished], seeds),
        measured_on=_describe_data(planned, plan, result.figures.matching),
        classes=list(map(len, plan.stream.classes)),
    )


def mark_best(rows: Sequence[VariantRow]) -> list[VariantRow]:
    """A row competes with those of its data set and protocol, in any class order. Means that print alike are tied."""
    costs: dict[tuple[object, str], list[float]] = {}
    for row in rows:
        for contest, value in _list_contests(row).items():
            costs.setdefault(contest, []).append(value)
    least = {contest: min(values) for contest, values in costs.items() if len(values) > 1}
    marked = []
    for row in rows:
        won = [figure for (data, figure), value in _list_contests(row).items() if value == least.get((data, figure))]
        marked.append(replace(row, best=won))
    return marked


def measure_cost(row: VariantRow, figure: str) -> float:
    """Return a cost that is lowest for the best row, and infinite for a row that lacks the figure."""
    spread = row.figures.get(figure)
    if spread is None:
        return inf
    return spread.mean if figure in _LOWER_IS_BETTER else -spread.mean


def _list_contests(row: VariantRow) -> dict[tuple[object, str], float]:
    """Map what a row shares with its rivals, and a figure, to its rounded cost. An upper bound competes in nothing."""
    if not row.provenance or EVERY_LABEL in row.told:
        return {}
    *training, test = row.provenance.sizes
    data = (row.data, sum(training), test, *row.classes)
    # Neither more nor fewer categories are better.
    return {(data, figure): round(measure_cost(row, figure), 1) for figure in row.figures if figure != "found"}


def _record_provenance(plans: Sequence[Plan], seeds: list[int]) -> Provenance:
    """With several class orders, its ``split`` is a digest of all their splits."""
    method = plans[0].method
    first, *others = (
        record_provenance(stream.space, [*stream.sessions, stream.test], method.name, method.settings, seeds)
        for stream in {id(plan.stream): plan.stream for plan in plans}.values()
    )
    return replace(first, split=digest([each.split for each in (first, *others)])) if others else first


def _describe_data(planned: PlannedRow, plan: Plan, matching: str) -> str:
    stream = plan.stream
    old, *new = map(len, stream.arrivals)
    protocol = f" (protocol {planned.variant.protocol})" if planned.variant.protocol else ""
    parts = [
        planned.description,
        f"{counted(sum(map(len, stream.sessions)), 'training image')} and {counted(len(stream.test), 'test image')}",
        f"{counted(old, 'class')} at first, and {sum(new):,} new in {counted(len(new), 'later session')}{protocol}",
        "no class returns" if stream.is_disjoint else "known classes return",
        str(stream.space.origin()),
        f"{matching} matching",
    ]
    return "; ".join(filter(None, parts))


def _list_told(planned: PlannedRow, plan: Plan) -> list[str]:
    if plan.supervised:
        return [EVERY_LABEL]
    k = planned.variant.k
    counts = [] if k in (None, "auto") else ["the true class counts" if k == "true" else "class counts"]
    if plan.novel_only:
        return [*counts, "that no class returns"]
    return counts + ["the share of new images"] * (plan.method.settings["splitter"] == "share")


def _average_curves(results: Sequence[TrialResult]) -> dict[str, list[Spread | None]]:
    of_trials: dict[str, list[Sequence[float | None]]] = {
        "accuracy": [result.figures.overall for result in results],
        "pseudo_labels": [result.figures.assigned for result in results],
        "kmeans": [[probe.kmeans for probe in result.probes] for result in results],
        "linear": [[probe.linear for probe in result.probes] for result in results],
    }
    return {name: list(map(_summarise, zip(*curves, strict=True))) for name, curves in of_trials.items() if any(curves)}


def _describe_failures(trials: Sequence[Trial]) -> list[str]:
    notes = []
    for error in dict.fromkeys(trial.error for trial in trials if trial.error):
        failed = [str(Repeat(trial.seed, trial.class_order)) for trial in trials if trial.error == error]
        which = f" at {', '.join(failed)}" if len(failed) < len(trials) else ""
        notes.append(f"failed{which}: {error}")
    return notes


def _list_figures(result: TrialResult) -> dict[str, float]:
    """List the figures that a trial has, in the order of `TITLES`, and then each later session's pseudo-labels."""
    figures, probes = result.figures, result.probes
    values = {name: getattr(figures, name, None) for name in TITLES}
    values["found"] = _average(figures.found)
    values["pseudo_labels"] = _average(figures.assigned[1:])
    values["seconds"] = result.seconds
    if probes:
        values["kmeans_change"] = probes[-1].kmeans - probes[0].kmeans
        values["linear_change"] = probes[-1].linear - probes[0].linear
    for session, accuracy in enumerate(figures.assigned[1:], 1):
        values[f"pseudo_labels_{session}"] = accuracy
    return {name: value for name, value in values.items() if value is not None}


def _average(values: Sequence[float | None]) -> float | None:
    spread = _summarise(values)
    return spread.mean if spread else None


def _summarise(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None)
