"""The commands for looking at what was found, and correcting it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fac
from fac.cli import options
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, progress, say, say_next, say_notes, say_table
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.review.questions import Kind
    from fac.review.recorder import Outcome

_MOST_DECISIONS_SHOWN = 30  # a round number that keeps a result to one screen
_REASONS = {
    "merge": "may be one kind",
    "split": "may be two kinds",
    "name": "has no name",
    "doubt": "may be misplaced",
    "label": "label looks wrong",
}


@commands.command()
@click.option("--out", type=options.PATH, default="report.html", metavar="FILE.html", help="Default: report.html.")
@options.newest_session
@options.with_people
@options.run
@options.plugin
@options.store
def report(**arguments: Any) -> None:
    """Write one page that shows what was found. It works offline."""
    result = fac.report(progress=progress, **arguments)
    exit_if_json(result)
    say(result.headline)
    say_notes(result.notes)
    say(f"Wrote {result.out} ({result.bytes / 1e6:.1f} MB), which opens in any browser.")
    say_next("name or correct what it shows", "fac review")


@commands.group(invoke_without_command=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any that is free.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page. Default: yes, from a terminal.")
@options.run
@options.plugin
@options.store
@click.pass_context
def review(context: click.Context, port: int, browser: bool, run: str | None, store: Path) -> None:
    """Name, merge, split and correct categories, in your browser.

    Each decision is saved as it is made, and holds in later sessions and in fac predict.
    """
    if context.invoked_subcommand:  # --store and --run may stand before the sub-command or after it
        context.default_map = {context.invoked_subcommand: {"store": store, "run": run}}
        return

    def ready(address: str) -> None:
        say(f"Review at {address}")
        say("Each decision is saved as you make it. Press Ctrl-C here to stop.")
        sys.stdout.flush()
        if browser and sys.stdout.isatty():
            click.launch(address)

    fac.Review(store=store, run=run).serve(ready, port=port)


@review.command()
@click.argument("file", type=options.PATH)
@options.run
@options.plugin
@options.store
def apply(file: Path, **arguments: Any) -> None:
    """Carry out the decisions in a table: all of them, or none.

    \b
    category,action,value,session,id
    17,name,little egret,,
    21,merge,17,,
    ,move,little egret,1,IMG_0417.jpg

    A category takes name, unname, merge, distinct, split, junk, restore and confirm. An image takes
    move, label, split, junk, restore and confirm.
    """
    result = fac.Review(**arguments).apply(file)
    _show_outcome(result, "Made {}, which fac review undo takes back:", "the collection is already as the file has it")


@review.command()
@click.argument("categories", type=int, nargs=-1)
@options.run
@options.plugin
@options.store
def accept(categories: tuple[int, ...], **arguments: Any) -> None:
    """Accept the suggested names of these categories, or of all.

    fac suggest lists them with their numbers. Categories that get the same name become one, but only if you give their
    numbers.
    """
    result = fac.Review(**arguments).accept(categories or None)
    heading = "Accepted {}, which fac review undo takes back:"
    _show_outcome(result, heading, "no category has a suggested name of its own", noun="name")


@review.command()
@click.option("--top", type=click.IntRange(min=1), default=20, metavar="N", help="Default: 20.")
@click.option("--kind", type=click.Choice(list(_REASONS)), help="Only questions of this kind.")
@options.run
@options.store
def questions(top: int, kind: Kind | None, **arguments: Any) -> None:
    """List what is most worth a look."""
    result = fac.Review(**arguments).questions(top, kind=kind)
    exit_if_json(result)
    if not result:
        say("There is nothing to ask.")
        say_next("write out the results", "fac export --all --out FILE")
        return
    rows = []
    for question in result:
        sides = f" ({question.disagreement})" if question.disagreement else ""
        if question.other is None:
            hint = f" Perhaps {question.suggested}." if question.suggested else ""
            words = f"What is {question.image[1]}?{sides}{hint}"
        else:
            words = f"Is {question.image[1]} the same as {question.other[1]} ({question.other_name})?{sides}"
        rows.append([_REASONS[question.kind], question.name, words, str(question.image[0]), question.stands_for])
    say_table(["Why", "Category", "Question", "Session", "Images"], rows, text_columns=3)
    say()
    gain = counted(round(sum(question.worth for question in result)), "image")
    say(f"The answers should put right about {gain}.")
    say_next("answer them", "fac review")


@review.command()
@options.run
@options.store
def log(**arguments: Any) -> None:
    """List every decision, and whether it holds in this run."""
    result = fac.Review(**arguments).log()
    exit_if_json(result)
    if not result:
        say("Nothing has been decided yet.")
        say_next("name and check the categories", "fac review")
        return
    rows = []
    for logged in result:
        minute = logged.time[:16].replace("T", " ")
        state = f"{logged.state}: {logged.reason}" if logged.reason else logged.state
        rows.append([str(logged.entry), minute, logged.source, logged.text, state])
    say_table(["Entry", "Time (UTC)", "From", "Decision", "In this run"], rows, text_columns=5)
    say()
    say_next("if an entry was a mistake, take it back", "fac review undo ENTRY")


@review.command()
@click.argument("entry", type=int, required=False)
@options.run
@options.plugin
@options.store
def undo(entry: int | None, **arguments: Any) -> None:
    """Take back the newest entry of the log, or the one with that number."""
    _show_outcome(fac.Review(**arguments).undo(entry, progress=progress), "Took back {}:")


@review.command()
@click.argument("entry", type=int, required=False)
@options.run
@options.plugin
@options.store
def redo(entry: int | None, **arguments: Any) -> None:
    """Bring back the entry that was undone last, or the one with that number."""
    _show_outcome(fac.Review(**arguments).redo(entry, progress=progress), "Brought back {}:")


@review.command()
@click.argument("other", type=options.PATH, metavar="STORE")
@options.run
@options.plugin
@options.store
def merge(other: Path, **arguments: Any) -> None:
    """Take over the decisions made in another copy of the project.

    STORE is only read. Where the two disagree, neither holds until you have answered the question.
    """
    result = fac.Review(**arguments).merge(other, progress=progress)
    _show_outcome(result, "Took over {}:", "this store has every decision of that one")


@commands.command()
@options.names
@click.option("--model", metavar="NAME", help=options.NAMES_MODEL_HELP)
@options.run
@options.device
@options.store
def suggest(**arguments: Any) -> None:
    """Suggest names from your checklist for the unnamed categories.

    None is applied. The report and fac review then offer them. Without --names, the list is the one
    that fac add was given.
    """
    result = fac.suggest(progress=progress, **arguments)
    exit_if_json(result)
    rows = []
    for each in result.suggestions:
        offers = [f"{name} ({score:.0%})" for name, score in zip(each.names, each.scores, strict=True)]
        best, others = (offers[0], offers[1:3]) if each.fits else ("no listed name fits", offers[:2])
        rows.append([str(each.category), best, ", ".join(others), each.images])
    if rows:
        say_table(["Category", "Suggested name", "Next best", "Images"], rows, text_columns=3)
        say()
        say(f"These are the guesses of {result.model}, and nobody has accepted them yet.")
    say_notes(result.notes)
    say_next("check and accept them" if rows else "check the categories", "fac review")


@commands.command()
@click.argument("image", nargs=-1, required=True)
@click.option("--top", type=click.IntRange(min=1), default=10, metavar="N", help="Default: 10.")
@click.option("--session", type=options.SESSION, metavar="N", help="The session, if several have that id.")
@options.out
@options.folders
@options.run
@options.space
@options.moved_weights
@options.device
@options.precision
@options.store
def similar(**arguments: Any) -> None:
    """List the images in the store that look most like your examples.

    IMAGE is any photo, clip or folder, or the id of an image in the store. Give several to find what is like any.
    """
    result = fac.similar(progress=progress, **arguments)
    exit_if_json(result)
    rows = ([f"{image.similarity:.3f}", str(image.session), image.name, image.path or image.id] for image in result)
    say_table(["Similarity", "Session", "Category", "Image"], rows, text_columns=4)
    if missing := sum(image.is_missing for image in result):
        say_notes([f"{counted(missing, 'photo')} could not be found, having moved or changed; see fac relink"])
    for path in (arguments["out"], arguments["folders"]):
        if path and path.exists():
            say(f"Wrote {path}")
    say_next("correct any that are in the wrong category", "fac review")


def _show_outcome(result: Outcome, heading: str, if_unchanged: str = "", noun: str = "decision") -> None:
    """The ``heading`` has a place for the number of decisions."""
    exit_if_json(result)
    if result.entry:
        say(heading.format(counted(len(result.decisions), noun)))
    else:
        say(f"Nothing has changed: {if_unchanged}.")
    for text in result.decisions[:_MOST_DECISIONS_SHOWN]:
        say(f"  {text}")
    if rest := result.decisions[_MOST_DECISIONS_SHOWN:]:
        say(f"  … and {len(rest):,} more; fac review log lists them all.")
    say_notes(result.notes)
    if any(text.startswith("Audited ") for text in result.decisions):
        say_next("see how many of the names were right", "fac audit")
    else:
        say_next("see what is left to check", "fac review questions")
