"""The name tables: which parts exist, and which of them make up each method."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from fac.core.errors import unknown
from fac.core.settings import configure
from fac.methods.bursts import Bursts, SingleRows
from fac.methods.evidence import EvidenceSplitter
from fac.methods.gaussians import GaussianMemory
from fac.methods.kmeans import KMeans
from fac.methods.leiden import GraphCount, Leiden
from fac.methods.linear_head import LinearHead
from fac.methods.merge_distance import MergeDistance
from fac.methods.metrics import PlainMetric, WhitenedMetric
from fac.methods.protocols import Clusterer, Counter, Grouper, Head, Memory, Metric, Splitter
from fac.methods.subspace_head import SubspaceHead

GROUPERS: dict[str, type[Grouper]] = {"none": SingleRows, "bursts": Bursts}
METRICS: dict[str, type[Metric]] = {"plain": PlainMetric, "whitened": WhitenedMetric}
SPLITTERS: dict[str, type[Splitter]] = {"evidence": EvidenceSplitter}
COUNTERS: dict[str, type[Counter]] = {"merge-distance": MergeDistance, "graph": GraphCount}
CLUSTERERS: dict[str, type[Clusterer]] = {"kmeans": KMeans, "leiden": Leiden}
MEMORIES: dict[str, type[Memory]] = {"gaussian": GaussianMemory}
HEADS: dict[str, type[Head]] = {"linear": LinearHead, "subspace": SubspaceHead}
ROLES: dict[str, Mapping[str, type]] = {
    "grouper": GROUPERS,
    "metric": METRICS,
    "splitter": SPLITTERS,
    "counter": COUNTERS,
    "clusterer": CLUSTERERS,
    "memory": MEMORIES,
    "head": HEADS,
}

# Settings are flat: "head" names a part, and "head.epochs" is one of that part's fields.
PRESETS: dict[str, Mapping[str, object]] = {
    "graph": {
        "grouper": "bursts",
        "metric": "whitened",
        "splitter": "evidence",
        "counter": "graph",
        "clusterer": "leiden",
        "memory": "gaussian",
        "head": "subspace",
    },
    "fac": {
        "grouper": "none",
        "metric": "plain",
        "splitter": "evidence",
        "counter": "merge-distance",
        "clusterer": "kmeans",
        "memory": "gaussian",
        "head": "linear",
    },
}
DEFAULT_METHOD = "graph"
# These assume that no known class returns, unless they are told otherwise.
NOVEL_ONLY_METHODS = frozenset({"fac"})


@dataclass(frozen=True)
class Method:
    name: str
    settings: Mapping[str, object]  # all of them, defaults included
    grouper: Grouper
    metric: Metric
    splitter: Splitter
    counter: Counter
    clusterer: Clusterer
    memory: Memory
    head: Head


def build_method(name: str, *layers: Mapping[str, object]) -> Method:
    """The preset ``name`` under layers of settings, of which the later win."""
    if name not in PRESETS:
        raise unknown("method", name, PRESETS)
    chosen = dict(PRESETS[name])
    for layer in layers:
        swapped = {role for role in ROLES if layer.get(role, chosen[role]) != chosen[role]}
        chosen = {key: value for key, value in chosen.items() if key.partition(".")[0] not in swapped} | dict(layer)
    parts: dict[str, Any] = {}
    settings: dict[str, object] = {}
    for role, table in ROLES.items():
        if (part := str(chosen[role])) not in table:
            raise unknown(role, part, table)
        own = {key.removeprefix(f"{role}."): value for key, value in chosen.items() if key.startswith(f"{role}.")}
        parts[role] = configure(table[part], own, role)
        settings |= {role: part} | {f"{role}.{field}": value for field, value in asdict(parts[role]).items()}
    if strays := chosen.keys() - settings.keys():
        raise unknown("setting", min(strays), settings)
    return Method(name, settings, **parts)
