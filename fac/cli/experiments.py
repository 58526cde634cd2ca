"""The commands that compare many runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fac
from fac.cli import options
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, printable, progress, say, say_notes, say_table
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.experiments.results import Results

_RESULTS = Path("results")

_out = click.option(
    "--out", type=options.PATH, metavar="DIR", help="Where to write tables and plots. Default: results/NAME."
)
_jobs = click.option(
    "--jobs",
    type=int,
    metavar="N",
    help="Trials at a time; 0 runs them in this process. Default: one a core, or one on a GPU.",
)
_fresh = click.option("--fresh", is_flag=True, help="Run finished trials again.")


@commands.command()
@click.argument("file", type=options.PATH)
@_out
@_jobs
@options.scheduler
@options.shard
@_fresh
@options.plugin
@options.loop_device
@options.store
def sweep(file: Path, out: Path | None, **arguments: Any) -> None:
    """Run a grid of methods, settings, seeds and class orders, and rank them.

    It needs true classes and a test set, goes on where it was stopped, and leaves the store's runs
    as they are. FILE is TOML, in which a list is an axis:

    \b
      [grid]
      method = ["fac", "ncm"]
      "head.temperature" = [0.05, 0.1]
      k = "true"
      seed = [0, 1, 2]
      class_order = [0, 1]
    """
    _show(fac.sweep(file, out=out or _RESULTS / file.stem, progress=progress, **arguments))


@commands.command()
@click.argument("table", required=False)
@options.dataset
@click.option("--seeds", type=int, default=3, metavar="N", show_default=True, help="How many to average over.")
@click.option(
    "--class-orders", type=int, metavar="N", help="Also average over N shuffled class orders. Default: the stored one."
)
@click.option(
    "--method", "methods", multiple=True, metavar="NAME", help="Add rows for this method, such as your own. Repeatable."
)
@click.option(
    "--only", multiple=True, metavar="NAME", help="Run only this method, or the row of this name. Repeatable."
)
@click.option("--without", multiple=True, metavar="NAME", help="Leave out this method, or this row. Repeatable.")
@options.settings
@options.space
@click.option("--unadapted-space", metavar="NAME", help="For rows without adaptation. Default: found by its backbone.")
@_out
@_jobs
@options.scheduler
@_fresh
@options.plugin
@options.loop_device
@options.store
def reproduce(table: str | None, dataset: str | None, out: Path | None, **arguments: Any) -> None:
    """Run a paper's table, beside its published figures.

    Without TABLE, list them. --dataset picks the published figures; by default it is fac.toml's.
    """
    from fac.experiments.published import read_published_tables
    from fac.project.config import read_project

    if table is None:
        titles = {name: paper.title for name, paper in read_published_tables().items()}
        exit_if_json(titles)
        say_table(["Table", "Content"], titles.items(), text_columns=2)
        return
    if not dataset:
        data = read_project(Path()).data
        dataset = data.dataset if data else None
    _show(fac.reproduce(table, dataset=dataset, out=out or _RESULTS / table, progress=progress, **arguments))


def _show(results: Results) -> None:
    from fac.experiments.tables import cells, list_notes

    exit_if_json(results)
    if results.rows:
        header, *rows = cells(results, printable)
        say(results.caption)
        say()
        say_table(header, rows)
        say()
    say_notes(list_notes(results))
    work = results.work
    failed = f", {work.failed:,} failed" if work.failed else ""
    shared = f" from {counted(work.stages, 'clustering')}" if work.stages < work.computed else ""
    say(f"{counted(work.trials, 'trial')}: {work.computed:,} run now{shared}{failed}.")
    if results.files:
        say(f"Tables and plots are in {Path(results.files[0]).parent}.")
