"""A sweep's file, and the variants that its grids stand for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import msgspec

from fac.core.errors import FacError, unknown
from fac.evaluation.scoring import Matching
from fac.methods.presets import DEFAULT_METHOD, setting_names
from fac.sources.protocols import SplitProtocol

MOST_TRIALS = 10_000  # of one sweep


class SweepFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    grid: dict[str, Any] | list[dict[str, Any]]
    plugins: list[str] = []
    rank_by: str = "last"
    columns: list[str] | None = None
    matching: Matching = "auto"
    probe: bool = False


@dataclass(frozen=True)
class Variant:
    """One row of the results: all that decides a trial but its seed. None is the default."""

    method: str = DEFAULT_METHOD
    space: str | None = None
    protocol: str | None = None  # to cut the space's images anew
    k: int | str | None = None
    novel_only: bool | None = None
    supervised: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    def axes(self) -> dict[str, object]:
        """Its value on each axis of a grid, settings included."""
        return {name: getattr(self, name) for name in _AXES} | dict(self.settings)


_AXES = [axis.name for axis in fields(Variant) if axis.name != "settings"]


def read_sweep(source: Path | Mapping[str, object]) -> SweepFile:
    try:
        if isinstance(source, Path):
            return msgspec.toml.decode(source.read_text("utf-8-sig"), type=SweepFile)
        return msgspec.convert(source, SweepFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        what = source if isinstance(source, Path) else "the sweep"
        hint = '; put quotation marks around settings, as in "head.epochs"' if "overwrite" in str(error) else ""
        raise FacError(f"{what} cannot be read: {error}{hint}") from error


def expand(grids: Sequence[Mapping[str, Any]]) -> list[tuple[Variant, list[int]]]:
    """Each distinct variant with its seeds. A setting is left out of the variants that lack it."""
    flat_grids = [dict(_axes_of(grid)) for grid in grids]
    count = sum(prod(map(len, grid.values())) for grid in flat_grids)
    if not 0 < count <= MOST_TRIALS:
        raise FacError(f"the sweep has {count:,} trials; give it 1 to {MOST_TRIALS:,}")
    variants: dict[str, tuple[Variant, list[int]]] = {}
    for grid in flat_grids:
        if empty := [name for name, values in grid.items() if not values]:
            raise FacError(f"{empty[0]} is an empty list; give it a value, or leave it out")
        seeds = _checked(grid.pop("seed", [0]), list[int], "seed")
        known = {*_AXES, "seed"}
        for values in product(*grid.values()):
            variant, names = make_variant(dict(zip(grid, values, strict=True)))
            key = repr(sorted(variant.axes().items()))
            _, variant_seeds = variants.setdefault(key, (variant, []))
            variant_seeds += [seed for seed in dict.fromkeys(seeds) if seed not in variant_seeds]
            known |= names
        if unused := grid.keys() - known:
            raise unknown("setting", min(unused), known)
    return list(variants.values())


def make_variant(values: Mapping[str, Any]) -> tuple[Variant, set[str]]:
    """The variant for one point of a grid, and the names of the settings that its parts have."""
    options = {name: value for name, value in values.items() if name in _AXES}
    if options.get("k") is True:
        options["k"] = "true"
    if isinstance(options.get("k"), list):
        options["k"] = ",".join(map(str, options["k"]))
    checked = _checked(options, Variant, "the grid")
    if checked.protocol is not None:
        SplitProtocol.parse(checked.protocol)  # to refuse a bad one before any trial runs
    names = setting_names(checked.method, values)
    settings = {name: value for name, value in values.items() if name in names}
    return Variant(**options, settings=settings), names


def _axes_of(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each dotted name with the list of its values. TOML reads an unquoted head.epochs as a table within a table."""
    for name, value in grid.items():
        if isinstance(value, Mapping):
            yield from _axes_of(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, list) else [value]


def _checked(value: object, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise FacError(f"{what} has a wrong value: {error}") from error
