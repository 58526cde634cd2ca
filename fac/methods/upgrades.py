"""The settings that a run, a model or a saved `Learner` of format 2 holds, in today's terms."""

from collections.abc import Mapping
from dataclasses import fields

from fac.methods.registry import ROLES, find_part

_RETIRED = ("reviser.pool", "reviser.each", "reviser.shifts", "reviser.reach")
# The default method's defaults in format 2, where they have changed since.
_FORMER_DEFAULTS = {
    "metric.power": 1.0,
    "splitter.min_size": 4,
    "clusterer.trials": 0,
    "clusterer.refinements": 0,
    "reviser.sharpness": 30.0,
}
_FORMER_HEAD = "lenient-subspace"


def drop_retired_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """Drop the retired settings. The rest read a stored model as the release that wrote it did."""
    return {name: value for name, value in settings.items() if name not in _RETIRED}


def has_retired_settings(settings: Mapping[str, object]) -> bool:
    """Whether these are the settings of a method that had a reviser in format 2."""
    return not settings.keys().isdisjoint(_RETIRED)


def add_new_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """Add the default of each setting that one of fac's own parts has gained since these were stored."""
    parts = {role: str(settings[role]) for role, names in ROLES.items() if settings.get(role) in names}
    defaults = {
        f"{role}.{field.name}": field.default
        for role, name in parts.items()
        for field in fields(find_part(role, name).kind)
    }
    return defaults | dict(settings)


def upgrade_settings(method: str, settings: Mapping[str, object]) -> dict[str, object]:
    """Upgrade the settings for the next session. What the user chose stays, and the rest take today's defaults."""
    if method != "revisit" or not has_retired_settings(settings):
        return drop_retired_settings(settings)
    kept = {
        name: value for name, value in drop_retired_settings(settings).items() if _FORMER_DEFAULTS.get(name) != value
    }
    if kept["head"] == _FORMER_HEAD:
        return {name: value for name, value in kept.items() if name.partition(".")[0] != "head"}
    return kept
