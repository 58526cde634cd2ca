"""The papers' tables: their figures, and the variant that stands for each row."""

from functools import cache
from importlib.resources import files
from math import isnan
from typing import Any

import msgspec

from fac.evaluation.scoring import Matching


class PublishedRow(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    run: dict[str, Any]  # as in a grid
    on: dict[str, list[float]] = {}  # by data set, a value for each of the table's figures; NaN where it has none
    backbone: str | None = None  # where it is not the table's
    unadapted: bool = False


class PublishedTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    backbone: str
    adapted: bool  # whether the methods start from a backbone tuned on session 0
    datasets: list[str]
    figures: list[str]
    rows: list[PublishedRow]
    run: dict[str, Any] = {}  # for every row
    matching: Matching = "session"
    probe: bool = False
    notes: list[str] = []

    def list_figures(self, row: PublishedRow, dataset: str) -> dict[str, float]:
        values = zip(self.figures, row.on.get(dataset, []), strict=False)
        return {figure: value for figure, value in values if not isnan(value)}


class Size(msgspec.Struct, frozen=True):
    """The size of a data set, as the papers use it."""

    classes: int
    train: int
    test: int


SIZES = {
    "cub200": Size(200, 5994, 5794),
    "cars196": Size(196, 8144, 8041),
    "inat550": Size(550, 27_500, 5500),
    "tiny-imagenet": Size(200, 100_000, 10_000),
    "mit67": Size(67, 5360, 1340),
    "dogs": Size(120, 12_000, 8580),
    "aircraft": Size(100, 6667, 3333),
    "cifar100": Size(100, 48_750, 10_000),  # as Happy's protocol draws them
}


@cache
def read_published_tables() -> dict[str, PublishedTable]:
    tables: dict[str, PublishedTable] = {}
    for paper in ("freeze_and_cluster", "proxy_anchor", "happy"):
        text = files(__package__).joinpath(f"{paper}.toml").read_bytes()
        tables |= msgspec.toml.decode(text, type=dict[str, PublishedTable])
    return tables
