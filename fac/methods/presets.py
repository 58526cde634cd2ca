"""Which parts make up each method, and building one from its name and a user's settings."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from fac.core.digests import digest
from fac.core.errors import FacError, check_known, unknown
from fac.core.settings import configure
from fac.methods.mixture.reviser import SplitMerge
from fac.methods.protocols import (
    Clusterer,
    Counter,
    Grouper,
    Head,
    LearningTrainer,
    Memory,
    Metric,
    Splitter,
    Trainer,
)
from fac.methods.registry import ADAPTERS, ROLES, check_new_name, find_part

# Settings are flat: "head" names a part, and "head.epochs" is one of that part's fields.
Settings = Mapping[str, object]
# Among the settings of a user's own method, a digest of its definition, so that results follow edits to that.
DEFINITION = "method.code"


@dataclass(frozen=True)
class Preset:
    settings: Settings
    novel_only: bool = True  # whether it assumes that no known class returns, unless it is told otherwise
    base: "Preset | None" = None  # for a user's own, the one of fac's that it comes from


# Freeze and Cluster. The other papers' methods replace some of its parts.
_FAC: dict[str, object] = {
    "grouper": "none",
    "metric": "plain",
    "splitter": "evidence",
    "counter": "merge-distance",
    "clusterer": "kmeans",
    "reviser": "none",
    "trainer": "none",
    "memory": "gaussian",
    "head": "linear",
}
_GRAPH = {"grouper": "bursts", "metric": "whitened", "counter": "graph", "clusterer": "leiden", "head": "subspace"}
_PROXY = {"splitter": "proxy", "counter": "none", "clusterer": "affinity", "trainer": "proxy", "head": "trained"}
_GM = {"splitter": "share", "clusterer": "rank-statistics", "trainer": "grow-and-merge", "head": "trained"}
_VB = {
    "splitter": "relabelling",
    "trainer": "pca",
    "memory.rank": 384,
    "memory.normalise": False,
    "head": "variational",
}

# All that the default method runs.
_REVISIT: dict[str, object] = {
    "grouper": "bursts",
    "metric": "whitened",
    "metric.shrinkage": 0.5,
    "metric.power": 0.75,
    "reviser": "split-merge",
    "splitter.min_size": 3,
    "trainer": "none",
    "memory": "gaussian",
    "head": "mixture",
}
# The reviser does the work of these roles, and reads only these two of their settings.
_REPLACED_BY_REVISER = ("splitter", "counter", "clusterer")
_READ_BY_REVISER = ("splitter.caution", "splitter.min_size")
# The parts that run in its place if the user changes any other. Runs' keys cover them even when they do not run.
_FALLBACK = {"splitter": "evidence", "splitter.rare": False, "counter": "graph", "clusterer": "leiden"}

PRESETS = {
    "revisit": Preset(_REVISIT | _FALLBACK, novel_only=False),
    "graph": Preset(_FAC | _GRAPH, novel_only=False),
    "fac": Preset(_FAC),
    "proxy-anchor": Preset(_FAC | _PROXY, novel_only=False),
    "ncm": Preset(_FAC | {"head": "ncm"}),
    "fecam": Preset(_FAC | {"head": "fecam", "memory.rank": 128}),
    "ranpac": Preset(_FAC | {"head": "ranpac"}),
    "ktrfr": Preset(_FAC | {"clusterer": "self-labelling", "head": "cosine"}),
    "frost": Preset(_FAC | {"clusterer": "rank-statistics", "trainer": "frost", "head": "trained"}),
    "lwf": Preset(_FAC | {"clusterer": "self-distillation", "trainer": "lwf", "head": "trained"}),
    "slca": Preset(_FAC | {"clusterer": "self-distillation", "trainer": "slca"}),
    "coda-prompt": Preset(_FAC | {"clusterer": "self-distillation", "trainer": "coda-prompt", "head": "trained"}),
    "drncd": Preset(_FAC | {"clusterer": "rank-statistics", "trainer": "dual-ranking", "head": "trained"}),
    "metagcd": Preset(_FAC | {"splitter": "centroids", "trainer": "metagcd", "head": "ncm"}),
    "promptccd": Preset(_FAC | {"splitter": "centroids", "trainer": "promptccd", "head": "trained"}),
    "gm": Preset(_FAC | _GM, novel_only=False),
    "happy": Preset(_FAC | {"splitter": "centroids", "trainer": "happy", "head": "trained"}, novel_only=False),
    "vb-cgcd": Preset(_FAC | _VB, novel_only=False),
}
DEFAULT_METHOD = "revisit"
_USERS_METHODS: dict[str, Preset] = {}


@dataclass(frozen=True)
class Method:
    name: str  # for users and the store; no behaviour depends on it
    settings: Settings  # all of them, defaults included
    novel_only: bool  # as in its preset, unless it has a user's splitter
    grouper: Grouper
    metric: Metric
    splitter: Splitter
    counter: Counter
    clusterer: Clusterer
    reviser: object
    trainer: Trainer
    memory: Memory
    head: Head
    overruled_by: str = ""  # a changed setting that the reviser would ignore, which turns the reviser off

    @property
    def trains(self) -> bool:
        """Whether it goes on learning the representation."""
        return isinstance(self.trainer, LearningTrainer)

    @property
    def active_reviser(self) -> SplitMerge | None:
        """The reviser, if it runs. It cannot in a method that trains, whose earlier features are out of date."""
        is_active = not self.trains and not self.overruled_by
        return self.reviser if isinstance(self.reviser, SplitMerge) and is_active else None

    @property
    def active_roles(self) -> list[str]:
        """The roles whose parts run."""
        return [role for role in ROLES if not (self.active_reviser and role in _REPLACED_BY_REVISER)]

    @property
    def caveat(self) -> str:
        """What a user who has changed a setting may not expect."""
        if self.active_reviser or not isinstance(self.reviser, SplitMerge):
            return ""
        return (
            f"the setting {self.overruled_by or 'trainer'} belongs to the stages of the method graph, so those were "
            "run: each batch is sorted once, and earlier images are not looked at again"
        )

    @property
    def uses_views(self) -> bool:
        return getattr(self.trainer, "uses_views", self.trains) or getattr(self.clusterer, "uses_views", False)


def register_method(
    name: str, *, base: str = "fac", settings: Mapping[str, object] | None = None, novel_only: bool | None = None
) -> None:
    """Give a name to the method ``base`` under ``settings``, for use wherever a method is named.

    ``novel_only`` says whether it assumes that no known class returns, and is by default as in ``base``.
    """
    check_new_name("method", name, PRESETS)
    if not isinstance(settings, Mapping | None) or not isinstance(novel_only, bool | None):
        raise FacError(f"the method {name} needs a dict as its settings, and True, False or None as novel_only")
    start = _preset(base)
    novel_only = start.novel_only if novel_only is None else novel_only
    _USERS_METHODS[name] = Preset(_overlay(start.settings, settings or {}), novel_only, start.base or start)


def build_method(name: str, *layers: Settings) -> Method:
    """Build the preset ``name`` under layers of settings, of which the later win."""
    preset = _preset(name)
    base = preset.base or preset
    definition = digest(sorted(map(repr, preset.settings.items())), preset.novel_only)[:12]
    chosen = dict(preset.settings)
    for layer in layers:
        if layer.get(DEFINITION, definition) == definition:  # or else it would hide the edit
            chosen = _overlay(chosen, _drop_edited_parts(layer))

    parts: dict[str, Any] = {}
    settings: dict[str, object] = {}
    for role in ROLES:
        parts[role], values = _build_part(role, chosen)
        settings[role] = str(chosen[role])
        settings |= {f"{role}.{field}": value for field, value in values.items()}
    if preset.base:
        settings[DEFINITION] = definition
    check_known("setting", chosen, settings)
    if chosen["reviser"] == base.settings["reviser"] == "none":
        del settings["reviser"]  # the keys of results in format 1 have no such role

    overruled_by = _find_overruling(base, settings) if isinstance(parts["reviser"], SplitMerge) else ""
    novel_only = preset.novel_only and not is_users(settings, "splitter")  # or else that would never be asked
    method = Method(name, settings, novel_only, **parts, overruled_by=overruled_by)
    for role, part in parts.items():
        if getattr(part, "uses_proxies", False) and not (
            method.trains and getattr(method.trainer, "gives_proxies", True)
        ):
            raise FacError(
                f"the {role} {settings[role]!r} uses what a trainer learns; set another {role}, or a trainer of classes"
            )
    return method


def setting_names(name: str, settings: Settings) -> set[str]:
    """List the settings of the preset ``name``, with the parts that ``settings`` swap into it."""
    chosen = {**_preset(name).settings, **settings}
    names = set(ROLES)
    for role in ROLES:
        kind = find_part(role, str(chosen[role])).kind
        names.update(f"{role}.{field.name}" for field in fields(kind))
    return names


def is_users(settings: Settings, role: str) -> bool:
    """Whether a method's settings, defaults included, have a user's own part in that role."""
    return f"{role}.code" in settings


def role_of(setting: str) -> str:
    return setting.partition(".")[0]


def _preset(name: str) -> Preset:
    presets = PRESETS | _USERS_METHODS
    if name not in presets:
        raise FacError(f"{unknown('method', name, presets)} (one of your own needs --plugin FILE)")
    return presets[name]


def _find_overruling(preset: Preset, settings: Settings) -> str:
    """Find the first setting that differs from the preset's, and that the reviser would ignore. It may be empty."""
    usual: dict[str, object] = {"memory.normalise": True}
    for role in _REPLACED_BY_REVISER:
        usual[role] = preset.settings[role]
        usual |= {f"{role}.{field}": value for field, value in _build_part(role, preset.settings)[1].items()}
    return next((name for name in usual if settings.get(name) != usual[name] and name not in _READ_BY_REVISER), "")


def _overlay(chosen: Settings, layer: Settings) -> dict[str, object]:
    """A part that the layer swaps out takes its settings with it."""
    swapped = {role for role in ROLES if layer.get(role, chosen[role]) != chosen[role]}
    kept = {name: value for name, value in chosen.items() if role_of(name) not in swapped}
    return kept | dict(layer)


def _build_part(role: str, chosen: Settings) -> tuple[object, dict[str, object]]:
    """Configure a role's part, and list its settings. Those of a user's part include the digests of its code."""
    part = find_part(role, str(chosen[role]))
    prefix = f"{role}."
    given = {name.removeprefix(prefix): value for name, value in chosen.items() if name.startswith(prefix)}
    values = {name: value for name, value in given.items() if name not in part.digests}
    configured: Any = configure(part.kind, values, role)
    return ADAPTERS[role](configured) if part.digests else configured, {**asdict(configured), **part.digests}


def _drop_edited_parts(layer: Settings) -> Settings:
    """Leave out a run's settings of any user's part that has been edited, since its fields or defaults may differ."""
    edited = set()
    for name, value in layer.items():
        role, _, field = name.partition(".")
        is_digest = name.endswith(".code") and role in ADAPTERS and role in layer
        if is_digest and value != find_part(role, str(layer[role])).digests.get(field):
            edited.add(role)
    return {name: value for name, value in layer.items() if name in edited or role_of(name) not in edited}
