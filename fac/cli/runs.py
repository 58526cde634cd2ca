"""The commands that learn from a store, and read what was learnt."""

from pathlib import Path
from typing import Any

import click

import fac
from fac.cli import options, render
from fac.cli.group import commands
from fac.cli.terminal import progress, show

_DEMO_FOLDER = Path("fac-demo")


@commands.command()
@options.newest_session
@click.option(
    "--method",
    metavar="NAME",
    help="revisit (the default), graph, fac, proxy-anchor, ncm, fecam, ranpac, ktrfr, frost, lwf, slca, coda-prompt, "
    "drncd, metagcd, promptccd, gm, happy, vb-cgcd, or one that your --plugin names.",
)
@click.option(
    "--k", metavar="K[,K…]", help="New classes in every session, or in each from 1, or 'true'. Default: estimated."
)
@click.option("--novel-only/--may-return", default=None, help="Whether these sessions are free of known classes.")
@click.option("--supervised/--unsupervised", default=None, help="Take true classes as labels, for an upper bound.")
@click.option("--review/--no-review", default=None, help="Whether the run takes the review log over. Default: it does.")
@click.option("--seed", type=int, metavar="S", help="Default: 0.")
@options.settings
@options.moved_weights
@options.run
@options.plugin
@options.loop_device
@options.space
@options.store
@options.as_json
def discover(as_json: bool, **arguments: Any) -> None:
    """Find the new categories in each session up to N.

    Finished sessions are not run again, and later ones inherit their options, except --k. An option
    that differs from what a finished session used starts a new run.
    """
    show(fac.discover(progress=progress, **arguments), render.discovery, as_json=as_json)


@commands.command()
@options.newest_session
@click.option("--all", "every", is_flag=True, help="The images of every session.")
@click.option("--as-of", type=int, metavar="N", help="As things stood after session N. Default: the newest opinion.")
@options.outputs
@click.option("--features", type=options.PATH, metavar="FILE.npy", help="Write the features, and FILE.ids.csv.")
@click.option(
    "--model", type=options.PATH, metavar="FILE", help="Write a model for fac predict --model, or FILE.onnx as ONNX."
)
@options.run
@options.plugin
@options.store
@options.as_json
def export(session: int | None, every: bool, as_json: bool, **arguments: Any) -> None:
    """Write out a session's categories, folders or features, or the model."""
    from fac.exchange.export import ids_file

    if every and session is not None:
        raise click.UsageError("Give --session or --all, not both.")
    out, folders, features, model = _outputs(arguments, "out", "folders", "features", "model")
    table = fac.export("all" if every else session, progress=progress, **arguments)
    files = [out, folders, features, ids_file(features) if features else None]
    show(render.Written.of(table, files, model), render.exported, as_json=as_json)


@commands.command()
@click.argument("source", type=options.PATH)
@options.outputs
@click.option("--model", type=options.PATH, metavar="FILE", help="A model from fac export, in place of the store.")
@options.run
@options.root
@options.layout
@options.threshold
@options.moved_weights
@options.plugin
@options.device
@options.precision
@options.store
@options.as_json
def predict(as_json: bool, **arguments: Any) -> None:
    """Sort photos into the categories so far, learning nothing.

    SOURCE is one photo, anything that fac extract takes, or a feature file as for fac import.
    """
    files = _outputs(arguments, "out", "folders")
    table = fac.predict(progress=progress, **arguments)
    show(render.Written.of(table, files), render.predicted, as_json=as_json)


@commands.command()
@click.option("--gap", type=float, default=60, metavar="MINUTES", show_default=True, help="Between two records.")
@click.option(
    "--since",
    type=click.Choice(["record", "photo"]),
    default="record",
    help="Count the gap from the start of the last record (the default), or from the last photo.",
)
@click.option("--exclude", multiple=True, metavar="NAME", help="Give no records of this category. Repeatable.")
@click.option("--out", type=options.PATH, metavar="FILE", help="Write a table, with a row for each record.")
@click.option("--history", type=options.PATH, metavar="FILE", help="Write a detection history, for occupancy models.")
@click.option("--occasion", type=int, default=7, metavar="DAYS", show_default=True, help="A column of that history.")
@options.survey
@options.run
@options.store
@options.as_json
def records(as_json: bool, **arguments: Any) -> None:
    """Count the independent records of each species at each site."""
    show(fac.records(**arguments), render.records, as_json=as_json)


def _outputs(arguments: dict[str, Any], *names: str) -> list[Path | None]:
    """The values of those options, of which at least one must be given."""
    paths = [arguments[name] for name in names]
    if not any(paths):
        raise click.UsageError(f"Say what to write, with {' or '.join(f'--{name}' for name in names)}.")
    if arguments["copy"] and not arguments["folders"] and arguments["format"] != "camtrap-dp":
        raise click.UsageError("--copy goes with --folders DIR or --format camtrap-dp.")
    return paths


@commands.command()
@options.newest_session
@click.option(
    "--matching",
    type=click.Choice(["auto", "session", "pooled", "joint"]),
    default="auto",
    help="How categories are matched to classes. auto: once a session, or pooled if classes return.",
)
@click.option(
    "--probe", is_flag=True, help="Also measure the features after each session, by k-means and a linear probe."
)
@options.moved_weights
@options.run
@options.plugin
@options.loop_device
@options.store
@options.as_json
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score a run on the test set or, without one, on its sessions' true classes."""
    show(fac.evaluate(progress=progress, **arguments), render.evaluation, as_json=as_json)


@commands.command()
@click.option("--store", type=options.PATH, metavar="DIR", default=_DEMO_FOLDER / "features", show_default=True)
@options.as_json
def demo(store: Path, as_json: bool) -> None:
    """Run everything on handwritten digits, in ./fac-demo."""
    from fac.experiments.demo import demo

    show(demo(_DEMO_FOLDER, store, progress), render.demo, as_json=as_json)
