"""The commands that learn from a store, and read what was learnt."""

from __future__ import annotations

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fac
from fac.cli import options, render
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, progress, say, say_next, say_notes, say_table
from fac.core.text import counted, join_with_and

if TYPE_CHECKING:
    from fac.exchange.table import Table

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
def discover(**arguments: Any) -> None:
    """Find the new categories in each session up to N.

    Finished sessions are not run again, and later ones inherit their options, except --k. An option
    that differs from what a finished session used starts a new run.
    """
    result = fac.discover(progress=progress, **arguments)
    exit_if_json(result)
    render.discovery(result)
    click.get_current_context().params["run"] = result.run  # for the next command, as it may not be the one given
    render.next_after_sorting(result.sessions)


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
def export(session: int | None, every: bool, **arguments: Any) -> None:
    """Write out a session's categories, folders or features, or the model."""
    from fac.exchange.export import name_ids_file
    from fac.exchange.table import is_suggested

    if every and session is not None:
        raise click.UsageError("Give --session or --all, not both.")
    out, folders, features, model = _outputs(arguments, "out", "folders", "features", "model")
    exported = fac.export("all" if every else session, progress=progress, **arguments)
    files = [out, folders, features, name_ids_file(features) if features else None]
    _show_written(exported, files, model)
    if model and model.suffix.lower() != ".onnx":
        say(f"Next: sort photos on any machine with fac predict PHOTOS --out FILE --model {shlex.quote(str(model))}")
    elif any(map(is_suggested, exported.rows)):
        say_next("check and accept the suggested names", "fac review")
    elif any(row.status in ("doubtful", "unfamiliar") for row in exported.rows):
        say_next("check the images that fac is unsure of", "fac review")
    else:
        say_next("sort the next batch", "fac add FOLDER")


@commands.command()
@click.argument("source", type=options.PATH)
@options.outputs
@click.option("--model", type=options.PATH, metavar="FILE", help="A model from fac export, in place of the store.")
@options.run
@options.source
@options.moved_weights
@options.plugin
@options.device
@options.precision
@options.store
def predict(**arguments: Any) -> None:
    """Sort photos into the categories so far, learning nothing.

    SOURCE is one photo, anything that fac extract takes, or a feature file as for fac import.
    """
    files = _outputs(arguments, "out", "folders")
    _show_written(fac.predict(progress=progress, **arguments), files)
    say_next("if fac should also learn from these photos, add them", "fac add FOLDER")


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
def records(**arguments: Any) -> None:
    """Count the independent records of each species at each site."""
    result = fac.records(**arguments)
    exit_if_json(result)
    rows = []
    for name, total in Counter(record.name for record in result.records).most_common():
        of_name = [record for record in result.records if record.name == name]
        bases = Counter(record.basis for record in of_name)
        days = sorted(record.start[:10] for record in of_name)
        sites = len({record.site for record in of_name})
        rows.append([name, total, sites, bases["unreviewed"], bases["doubtful"], days[0], days[-1]])
    say_table(["Name", "Records", "Sites", "Unreviewed", "Doubtful", "First", "Last"], rows)
    say()
    say(
        f"That makes {counted(len(result.records), 'independent record')}. Nobody has checked a frame of "
        f"{result.unreviewed + result.doubtful:,}, and {result.doubtful:,} of those rest on doubtful frames alone."
    )
    if result.files:
        say(f"Wrote {' and '.join(result.files)}.")
    say_notes(result.notes)
    if result.doubtful:
        say_next("check the doubtful frames", "fac review")
    elif result.files:
        say_next("sort the next batch", "fac add FOLDER")
    else:
        say_next("write the records to a table", "fac records --out FILE")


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
def evaluate(**arguments: Any) -> None:
    """Score a run on the test set or, without one, on its sessions' true classes."""
    result = fac.evaluate(progress=progress, **arguments)
    exit_if_json(result)
    render.scores(result)
    say_next("see the figures as charts", "fac report")


@commands.command()
@click.option("--store", type=options.PATH, metavar="DIR", default=_DEMO_FOLDER / "features", show_default=True)
def demo(store: Path) -> None:
    """Run everything on handwritten digits, in ./fac-demo."""
    from fac.experiments.demo import demo

    result = demo(_DEMO_FOLDER, store, progress)
    exit_if_json(result)
    say("Handwritten digits: 4 are labelled in session 0, and sessions 1 and 2 each bring 3 more without labels.")
    print("\n== fac extract")
    render.intake(result.intake)
    print("\n== fac discover")
    render.discovery(result.discovery)
    print("\n== fac evaluate")
    render.scores(result.evaluation)
    say()
    say(f"To see what was found, open {result.report} in a browser.")
    say(f"Next: name the new digits with cd {Path(result.report).parent}; fac review")


def _outputs(arguments: dict[str, Any], *names: str) -> list[Path | None]:
    """Return the values of those options, of which at least one must be given."""
    paths = [arguments[name] for name in names]
    if not any(paths):
        raise click.UsageError(f"Say what to write, with {' or '.join(f'--{name}' for name in names)}.")
    if arguments["copy"] and not arguments["folders"] and arguments["format"] != "camtrap-dp":
        raise click.UsageError("--copy goes with --folders DIR or --format camtrap-dp.")
    return paths


def _show_written(result: Table, paths: list[Path | None], model: Path | None = None) -> None:
    """Print a summary of a table that went to files. With --json, too, it stands in for the rows."""
    from fac.exchange.table import is_suggested

    files = [str(path) for path in paths if path]
    statuses = Counter(row.status for row in result.rows)
    names = Counter(f"perhaps {row.name}" if is_suggested(row) else row.name for row in result.rows)
    summary = {
        "files": files,
        "model": str(model) if model else None,
        "run": result.run,
        "images": len(result.rows),
        "written": result.written,
        "statuses": statuses,
        "names": dict(names.most_common()),
        "skipped": result.skipped,
        "notes": result.notes,
        "suggested": sum(map(is_suggested, result.rows)),
    }
    exit_if_json(summary)
    # The rows describe the outputs that hold just as many images. The others get only their number.
    described = [file for file in files if result.rows and result.written[file] == len(result.rows)]
    if described:
        counts = ", ".join(f"{number:,} {status}" for status, number in sorted(statuses.items()))
        say(f"Wrote {counted(len(result.rows), 'image')} to {join_with_and(described)}: {counts}.")
        say(f"By name, they are {render.list_largest(names.items())}.")
    for file in files:
        if file not in described:
            say(f"Wrote {counted(result.written[file], 'image') if result.written[file] else 'no image'} to {file}.")
    if files:
        render.skipped_files(result.skipped, "--json")
    if model and model.suffix.lower() == ".onnx":
        say(f"Wrote the model to {model}, which onnxruntime runs without fac.")
    elif model:
        say(f"Wrote the model to {model}.")
    say_notes(result.notes)
