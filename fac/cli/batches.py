"""The commands that change what a collection holds."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fac
from fac.cli import options, render
from fac.cli.group import commands
from fac.cli.terminal import printable, progress, say, say_next, say_notes, show
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.batches.add import Added
    from fac.batches.reembed import Reembedding
    from fac.batches.relink import Relinking
    from fac.batches.remove import Removed


@commands.command()
@click.argument("source", type=options.PATH)
@options.names
@click.option("--names-model", metavar="NAME", help=options.NAMES_MODEL_HELP)
@options.backbone
@options.fixed_camera
@options.labelled
@options.truth
@options.unlabelled
@options.root
@options.layout
@options.threshold
@options.embedding
@options.space
@options.store
@options.as_json
def add(labelled: bool, truth: bool, unlabelled: bool, as_json: bool, **arguments: Any) -> None:
    """Take the next batch of photos, sort it, and print what is new.

    SOURCE is anything that fac extract or fac import takes. In the first batch, each sub-folder is a
    class. Photos that the store has already are passed over.

    With --names you need no labelled photos: each group gets the listed name that fits it, as a
    suggestion. The store keeps the list for later batches.
    """
    classes = options.class_role(labelled=labelled, truth=truth, unlabelled=unlabelled)
    show(fac.add(classes=classes, progress=progress, **arguments), _added, as_json=as_json)


@commands.command()
@click.argument("paths", type=options.PATH, nargs=-1)
@click.option("--session", type=options.SESSION, metavar="N", help="Take this whole batch out.")
@click.option("--test", is_flag=True, help="Take the test set out.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.plugin
@options.loop_device
@options.space
@options.store
@options.as_json
def remove(session: int | None, test: bool, yes: bool, as_json: bool, **arguments: Any) -> None:
    """Take a batch out, or erase photos from the store.

    PATHS are photos or folders, of which no trace is left in the store. The files themselves are never
    touched. What is left is sorted again, with its names and verdicts.
    """

    def ask(question: str) -> bool:
        return click.confirm(printable(question), err=True)

    confirm = ask if sys.stdin.isatty() and not yes else None
    result = fac.remove(session=options.session_key(session, test), confirm=confirm, progress=progress, **arguments)
    show(result, _removed, as_json=as_json)


@commands.command()
@click.argument("old")
@click.argument("new", type=options.PATH)
@options.store
@options.as_json
def relink(old: str, new: Path, store: Path, as_json: bool) -> None:
    """Follow photos that have moved from the folder OLD to NEW.

    Each is read, and followed only if it is the same photo.
    """
    show(fac.relink(old, new, store=store, progress=progress), _relinked, as_json=as_json)


@commands.command()
@options.backbone
@options.fixed_camera
@options.embedding
@options.plugin
@options.store
@options.as_json
def reembed(as_json: bool, **arguments: Any) -> None:
    """Move the project to another backbone or image size.

    Every batch is embedded and sorted again, with its names and verdicts, and later commands go on from
    there. An option that you leave out stays as it is.
    """
    show(fac.reembed(progress=progress, **arguments), _reembedded, as_json=as_json)


def _added(result: Added) -> None:
    render.taken_in(result.intake)
    suggested = {each.category: each.names[0] for each in result.suggestions if each.fits}
    render.news(result.discovery, result.session, suggested)
    render.suggestions(result.suggestions)
    if result.suspect_labels:
        say(f"{counted(result.suspect_labels, 'label')} may be wrong; fac review questions --kind label lists them.")
    say_notes(result.notes)
    if suggested:
        say_next("check and accept the suggested names", "fac review")
    elif result.suspect_labels:
        say_next("check the labels under Questions", "fac review")
    else:
        found = result.discovery.sessions
        render.after_sorting([each for each in found if each.computed or each.session == result.session])


def _removed(result: Removed) -> None:
    places = ", ".join(map(str, result.sessions))
    where = f" from {'sessions' if len(result.sessions) > 1 else 'session'} {places}"
    say(
        f"Removed {counted(result.images, 'image')}{where}." if result.images else "No session has any of those images."
    )
    if result.discovery:
        say(f"What is left has been sorted again, into {counted(result.discovery.categories, 'category')}.")
    say_notes(result.notes)
    say_next("see what the store holds now", "fac status")


def _relinked(result: Relinking) -> None:
    say(f"Followed {counted(result.photos, 'photo')} to the new place.")
    render.skipped_files(result.left, "--json")
    say_notes(result.notes)
    say_next("see whether any photo is still missing", "fac status")


def _reembedded(result: Reembedding) -> None:
    intake, found = result.intake, result.discovery
    if intake.embedded:
        say(f"Embedded {counted(intake.embedded, 'image')} on {intake.hardware}.")
    say(f"The project is now in the space {intake.space}: {intake.features}.")
    say(f"Every batch has been sorted again, into {counted(found.categories, 'category')} (run {found.run}).")
    say_notes(intake.notes + found.notes)
    say_next("check the categories", "fac review")
