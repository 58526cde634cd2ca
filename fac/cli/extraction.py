"""The commands that fill a store."""

from pathlib import Path
from typing import Any

import click

import fac
from fac.cli import options, render
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, progress, say, say_next, say_notes, say_table


@commands.command()
@click.option(
    "--root",
    type=options.PATH,
    required=True,
    help="The data set's folder, a folder of class folders, a file of features, or a manifest with sessions.",
)
@options.dataset
@click.option(
    "--protocol",
    metavar="NAME",
    help="disjoint, recurring, happy, or a ratio such as 8:2. Default: the data set's, or disjoint.",
)
@click.option("--sessions", type=int, metavar="T", help="How many there are, with session 0. Default: the protocol's.")
@click.option(
    "--class-order",
    metavar="ORDER",
    help="A classes.csv, 'listed' for the publisher's, or a number to shuffle by. Default: shuffled by the seed.",
)
@click.option(
    "--labels", type=options.PATH, metavar="FILE.npy", help="The classes of a file of features that has none."
)
@click.option("--test", type=options.PATH, metavar="FILE", help="A second file of features, which is the test set.")
@click.option("--test-labels", type=options.PATH, metavar="FILE.npy", help="The classes of that file, if it has none.")
@click.option(
    "--test-fraction",
    type=float,
    metavar="F",
    help="The share of each class to hold out. Default: the given test set, or 0.25.",
)
@click.option("--per-class", type=int, metavar="N", help="Keep at most N training images of each class.")
@click.option("--seed", type=int, metavar="S", help="Decides the cut. Default: 0.")
@click.option("--force", is_flag=True, help="Replace fac.toml, split.csv and classes.csv.")
@click.option("--store", type=options.PATH, metavar="DIR", help="The store for fac.toml to name. Default: ./features.")
def init(**arguments: Any) -> None:
    """Cut a data set into sessions, and write fac.toml."""
    result = fac.init(**arguments)
    exit_if_json(result)
    rows = ([str(part.session), part.images, part.classes, part.new_classes] for part in result.sessions)
    say_table(["Session", "Images", "Classes", "New"], rows)
    say()
    say_notes(result.notes)
    say(f"Wrote {result.project}, which names the manifest {result.manifest}.")
    if result.features:
        say_next("fill the store", "fac import")
    else:
        say_next("read the photos", "fac extract")


@commands.command()
@click.argument("source", type=options.PATH, required=False)
@options.session
@options.backbone
@options.classes
@options.source
@options.replace
@options.embedding
@options.shard
@options.space
@options.store
def extract(source: Path | None, root: Path | None, **arguments: Any) -> None:
    """Embed photos and add them to a session.

    SOURCE is a folder, a manifest (CSV, .xlsx or .parquet), a MegaDetector or SpeciesNet .json,
    a Camtrap DP's datapackage.json, or an EcoTaxa table or .zip; without it, the manifest in fac.toml.
    Sub-folders are labels in session 0, truth in the test set, and otherwise ignored. The first call
    fixes the backbone. Only new and changed files are embedded.
    """
    from fac.project.config import read_project
    from fac.store.root import Store

    data = read_project(Path()).data
    if source is None:
        if data is None:
            raise click.UsageError("Give a folder or a manifest, or run fac init first.")
        if data.features:
            raise click.UsageError("This project is of features, and has no photos; run fac import.")
        source = Path(data.manifest).expanduser()
        if root is None and data.root:
            root = Path(data.root).expanduser()
    is_benchmark = data and data.dataset and source.resolve() == Path(data.manifest).expanduser().resolve()
    if is_benchmark and not Store(arguments["store"]).space_in_use(arguments["space"]).exists:
        arguments["fit"] = arguments["fit"] or "crop"  # as the published figures were measured
    result = fac.extract(source, root=root, progress=progress, **arguments)
    exit_if_json(result)
    render.intake(result)
    say_next("sort the images", "fac discover")


@commands.command("import")
@click.argument("file", type=options.PATH, required=False)
@options.session
@click.option("--labels", type=options.PATH, metavar="FILE.npy", help="A label for each row, if FILE has none.")
@options.classes_of_features
@options.replace
@options.space
@options.store
def import_(file: Path | None, **arguments: Any) -> None:
    """Add features made elsewhere to a session.

    FILE is an .npy with a row for each image, or an .npz or HDF5 file with the array 'features'
    and perhaps 'ids', 'labels', 'truth', 'groups', 'sites' and 'views'. Without FILE, fill every session
    as fac init has cut a file of features.
    """
    if file is None:
        from fac.project.config import read_project

        data = read_project(Path()).data
        if data is None or not data.features:
            raise click.UsageError("Give a file of features, or run fac init on one first.")
        if arguments["session"] is not None:
            raise click.UsageError("Without a file, every session is filled; leave out --session and --test.")
        file = Path(data.manifest).expanduser()
    arguments["classes"] = arguments["classes"] or "label"
    result = fac.import_features(file, **arguments)
    exit_if_json(result)
    render.intake(result)
    say_next("sort the images", "fac discover")
