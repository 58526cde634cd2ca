"""Which parts make up each method."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from fac.core.errors import FacError, unknown
from fac.core.settings import configure
from fac.methods.protocols import Clusterer, Counter, Grouper, Head, Memory, Metric, Splitter, Trainer
from fac.methods.registry import ROLES, find_part
from fac.methods.user_parts import ADAPTERS

# Settings are flat: "head" names a part, and "head.epochs" is one of that part's fields.
_FAC: dict[str, object] = {
    "grouper": "none",
    "metric": "plain",
    "splitter": "evidence",
    "counter": "merge-distance",
    "clusterer": "kmeans",
    "trainer": "none",
    "memory": "gaussian",
    "head": "linear",
}
PRESETS: dict[str, Mapping[str, object]] = {
    "graph": _FAC
    | {"grouper": "bursts", "metric": "whitened", "counter": "graph", "clusterer": "leiden", "head": "subspace"},
    "fac": _FAC,
    "proxy-anchor": _FAC
    | {"splitter": "proxy", "counter": "none", "clusterer": "affinity", "trainer": "proxy", "head": "trained"},
    "ncm": _FAC | {"head": "ncm"},
    "fecam": _FAC | {"head": "fecam", "memory.rank": 128},
    "ranpac": _FAC | {"head": "ranpac"},
    "ktrfr": _FAC | {"clusterer": "self-labelling", "head": "cosine"},
    "frost": _FAC | {"clusterer": "rank-statistics", "trainer": "frost", "head": "trained"},
    "lwf": _FAC | {"clusterer": "self-distillation", "trainer": "lwf", "head": "trained"},
    "slca": _FAC | {"clusterer": "self-distillation", "trainer": "slca"},
}
DEFAULT_METHOD = "graph"


@dataclass(frozen=True)
class Method:
    name: str
    settings: Mapping[str, object]  # all of them, defaults included
    grouper: Grouper
    metric: Metric
    splitter: Splitter
    counter: Counter
    clusterer: Clusterer
    trainer: Trainer
    memory: Memory
    head: Head

    @property
    def novel_only(self) -> bool:
        """Whether it assumes that no known class returns, unless it is told otherwise."""
        return self.name not in ("graph", "proxy-anchor")

    @property
    def uses_views(self) -> bool:
        return self.settings["trainer"] != "none" or getattr(self.clusterer, "uses_views", False)


def build_method(name: str, *layers: Mapping[str, object]) -> Method:
    """The preset ``name`` under layers of settings, of which the later win."""
    chosen = _preset(name)
    for layer in map(_still_valid, layers):
        swapped = {role for role in ROLES if layer.get(role, chosen[role]) != chosen[role]}
        chosen = {key: value for key, value in chosen.items() if key.partition(".")[0] not in swapped} | dict(layer)
    parts: dict[str, Any] = {}
    settings: dict[str, object] = {}
    for role in ROLES:
        part = find_part(role, str(chosen[role]))
        own = {key.removeprefix(f"{role}."): value for key, value in chosen.items() if key.startswith(f"{role}.")}
        if part.code:
            own.pop("code", None)
        configured: Any = configure(part.kind, own, role)
        parts[role] = ADAPTERS[role](configured) if part.code else configured
        values = asdict(configured) | ({"code": part.code} if part.code else {})
        settings |= {role: str(chosen[role])} | {f"{role}.{field}": value for field, value in values.items()}
    if strays := chosen.keys() - settings.keys():
        raise unknown("setting", min(strays), settings)
    for role, needy in [("splitter", "proxy"), ("head", "trained")]:
        if settings[role] == needy and settings["trainer"] == "none":
            raise FacError(f"the {role} {needy!r} uses what a trainer learns; set another {role}, or a trainer")
    return Method(name, settings, **parts)


def setting_names(name: str, settings: Mapping[str, object]) -> set[str]:
    """Those of the preset ``name``, with the parts that ``settings`` swap into it."""
    kinds = {role: find_part(role, str((_preset(name) | dict(settings))[role])).kind for role in ROLES}
    return {*ROLES, *(f"{role}.{field.name}" for role, kind in kinds.items() for field in fields(kind))}


def _still_valid(layer: Mapping[str, object]) -> Mapping[str, object]:
    """A run's settings, less those of a user's part that has been edited, and may have other fields or defaults."""
    own = [role for role in ADAPTERS if role in layer and f"{role}.code" in layer]
    edited = tuple(f"{role}." for role in own if layer[f"{role}.code"] != find_part(role, str(layer[role])).code)
    return {name: value for name, value in layer.items() if not name.startswith(edited)}


def _preset(name: str) -> dict[str, object]:
    if name not in PRESETS:
        raise unknown("method", name, PRESETS)
    return dict(PRESETS[name])
