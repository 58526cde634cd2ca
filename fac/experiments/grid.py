"""A sweep's file, and the variants that its grids stand for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from fac.core.errors import FacError, check_known
from fac.evaluation.scoring import Matching
from fac.methods.presets import DEFAULT_METHOD, setting_names
from fac.sources.protocols import SplitProtocol
from fac.store.root import Store

MOST_TRIALS = 10_000  # of one sweep
_Name = Annotated[str, msgspec.Meta(pattern=r"\S")]


class DataSource(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A data set of a sweep. A grid's own space and protocol come before these."""

    store: str | None = None  # from the sweep file's folder; by default the command's
    space: str | None = None
    protocol: str | None = None
    description: str = ""  # for the caption


class SweepFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    grid: dict[str, Any] | list[dict[str, Any]]
    data: dict[_Name, DataSource] = {}
    title: _Name | None = None
    plugins: list[str] = []
    rank_by: str = "last"
    columns: list[str] | None = None
    matching: Matching = "auto"
    probe: bool = False


@dataclass(frozen=True)
class Variant:
    """One row of the results: all that decides a trial but its data set, seed and class order. None is the default."""

    method: str = DEFAULT_METHOD
    space: str | None = None
    protocol: str | None = None  # to cut the space's images anew
    k: int | str | None = None
    novel_only: bool | None = None
    supervised: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    def axes(self) -> dict[str, object]:
        """Return its value on each axis of a grid, settings included."""
        return {name: getattr(self, name) for name in _AXES} | dict(self.settings)


_AXES = [axis.name for axis in fields(Variant) if axis.name != "settings"]


class Repeat(NamedTuple):
    """What a row is averaged over."""

    seed: int
    class_order: int | None = None  # the seed that shuffles the classes; None for the stored order

    def __str__(self) -> str:
        return f"seed {self.seed}" + f" in class order {self.class_order}" * (self.class_order is not None)


@dataclass(frozen=True)
class PlannedRow:
    name: str  # in a sweep, it is empty at first if the user has given none
    store: Store
    variant: Variant
    repeats: list[Repeat]
    data: str = ""
    description: str = ""


def read_sweep(source: Path | Mapping[str, object]) -> SweepFile:
    try:
        if isinstance(source, Path):
            return msgspec.toml.decode(source.read_text("utf-8-sig"), type=SweepFile)
        return msgspec.convert(source, SweepFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        what = source if isinstance(source, Path) else "the sweep"
        hint = '; put quotation marks around settings, as in "head.epochs"' if "overwrite" in str(error) else ""
        raise FacError(f"{what} cannot be read: {error}{hint}") from error


def expand_grids(spec: SweepFile, stores: Mapping[str, Store]) -> list[PlannedRow]:
    """List each distinct variant on each data set. A setting is left out of the variants that lack it.

    ``stores`` has the store of each data set. In a sweep that names none, the only data set is called "".
    """
    grids = spec.grid if isinstance(spec.grid, list) else [spec.grid]
    flat_grids = [{"data": list(stores)} | dict(_flatten(grid)) for grid in grids]
    count = sum(prod(map(len, grid.values())) for grid in flat_grids)
    if not 0 < count <= MOST_TRIALS:
        raise FacError(f"the sweep has {count:,} trials; give it 1 to {MOST_TRIALS:,}")
    rows: dict[str, PlannedRow] = {}
    for grid in flat_grids:
        if empty := [name for name, values in grid.items() if not values]:
            raise FacError(f"{empty[0]} is an empty list; give it a value, or leave it out")
        name, *other_names = _convert(grid.pop("name", [None]), list[_Name | None], "name")
        if other_names:
            raise FacError(f"the grid of {name!r} has several names; write a [[grid]] for each")
        its_data = _convert(grid.pop("data"), list[str], "data")
        if undefined := set(its_data) - set(stores):
            raise FacError(
                f"a grid names the data set {min(undefined)!r}, and the sweep has no table [data.{min(undefined)}]"
            )
        seeds = _convert(grid.pop("seed", [0]), list[int], "seed")
        orders = _convert(grid.pop("class_order", [None]), list[int | None], "class_order")
        repeats = dict.fromkeys(Repeat(seed, order) for order in orders for seed in seeds)

        known = {*_AXES, "name", "data", "seed", "class_order"}
        for values in product(*grid.values()):
            variant, settings = make_variant(dict(zip(grid, values, strict=True)))
            known |= settings
            for data in its_data:
                key = repr((name, data, sorted(variant.axes().items())))
                row = rows.setdefault(key, PlannedRow(name or "", stores[data], variant, [], data))
                row.repeats.extend([repeat for repeat in repeats if repeat not in row.repeats])
        check_known("setting", grid, known)
    for row in rows.values():
        if len({repeat.class_order is None for repeat in row.repeats}) > 1:
            raise FacError(f"{row.name or row.variant.method} is in grids with and without class_order; name each")
    return list(rows.values())


def make_variant(values: Mapping[str, Any]) -> tuple[Variant, set[str]]:
    """Make the variant for one point of a grid, and list the names of the settings that its parts have."""
    options = {name: value for name, value in values.items() if name in _AXES}
    if options.get("k") is True:
        options["k"] = "true"
    if isinstance(options.get("k"), list):
        options["k"] = ",".join(map(str, options["k"]))
    checked = _convert(options, Variant, "the grid")
    if checked.protocol is not None:
        SplitProtocol.parse(checked.protocol)  # to refuse a bad one before any trial runs
    names = setting_names(checked.method, values)
    settings = {name: value for name, value in values.items() if name in names}
    return Variant(**options, settings=settings), names


def _flatten(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each dotted name with its values. TOML reads an unquoted head.epochs as a table within a table."""
    for name, value in grid.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, list) else [value]


def _convert(value: object, kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise FacError(f"{what} has a wrong value: {error}") from error
