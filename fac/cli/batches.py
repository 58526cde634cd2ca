"""The commands that change what a collection holds."""

import sys
from pathlib import Path
from typing import Any

import click

import fac
from fac.cli import options, render
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, printable, progress, say, say_next, say_notes
from fac.core.text import counted


@commands.command()
@click.argument("source", type=options.PATH)
@options.names
@click.option("--names-model", metavar="NAME", help=options.NAMES_MODEL_HELP)
@options.backbone
@options.classes
@options.source
@options.embedding
@options.space
@options.store
def add(**arguments: Any) -> None:
    """Take the next batch of photos, sort it, and print what is new.

    SOURCE is anything that fac extract or fac import takes. In the first batch, each sub-folder is a
    class. Photos that the store has already are passed over.

    With --names you need no labelled photos: each group gets the listed name that fits it, as a
    suggestion. The store keeps the list for later batches.
    """
    result = fac.add(progress=progress, **arguments)
    exit_if_json(result)
    for change in result.intake.sessions:
        title = "the test set" if change.session == "test" else f"session {change.session}"
        classes = f", with {counted(change.classes, 'labelled class')}" if change.classes else ""
        if change.added == change.images:
            say(f"Added {counted(change.added, 'image')} as {title}{classes}.")
        else:
            changed = f"{change.added:,} added, {change.changed:,} changed and {change.removed:,} removed"
            say(f"Updated {title}, which now has {counted(change.images, 'image')}{classes}: {changed}.")
    render.intake_notes(result.intake)

    say_notes(result.discovery.notes)
    suggested = {each.category: each.names[0] for each in result.suggestions if each.fits}
    findings = [each for each in result.discovery.sessions if each.computed or each.session == result.session]
    render.news(findings, suggested)
    say(f"The collection has {counted(result.discovery.categories, 'category')}.")
    if suggested:
        images = counted(sum(each.images for each in result.suggestions if each.fits), "image")
        say(f"The list gives a suggested name to {counted(len(suggested), 'category')}, with {images}.")
    if unnamed := [(f"new-{each.category}", each.images) for each in result.suggestions if not each.fits]:
        say(f"No listed name fits {render.list_largest(unnamed)}.")
    if result.suspect_labels:
        say(f"{counted(result.suspect_labels, 'label')} may be wrong; fac review questions --kind label lists them.")
    say_notes(result.notes)
    if suggested:
        say_next("check and accept the suggested names", "fac review")
    elif result.suspect_labels:
        say_next("check the labels under Questions", "fac review")
    else:
        render.next_after_sorting(findings)


@commands.command()
@click.argument("paths", nargs=-1)  # as text, since an empty Path would stand for the working folder
@options.session_or_test("Take this whole batch out.", "Take the test set out.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.plugin
@options.loop_device
@options.space
@options.store
def remove(yes: bool, **arguments: Any) -> None:
    """Take a batch out, or erase photos from the store.

    PATHS are photos or folders, of which no trace is left in the store. The files themselves are never
    touched. What is left is sorted again, with its names and verdicts.
    """

    def ask(question: str) -> bool:
        return click.confirm(printable(question), err=True)

    confirm = ask if sys.stdin.isatty() and not yes else None
    result = fac.remove(confirm=confirm, progress=progress, **arguments)
    exit_if_json(result)
    places = ", ".join(map(str, result.sessions))
    where = f" from {'sessions' if len(result.sessions) > 1 else 'session'} {places}"
    if result.images:
        say(f"Removed {counted(result.images, 'image')}{where}.")
    else:
        say("No session has any of those images.")
    if result.discovery:
        say(f"What is left has been sorted again, into {counted(result.discovery.categories, 'category')}.")
    say_notes(result.notes)
    say_next("see what the store holds now", "fac status")


@commands.command()
@click.argument("old")
@click.argument("new", type=options.PATH)
@options.store
def relink(old: str, new: Path, store: Path) -> None:
    """Follow photos that have moved from the folder OLD to NEW.

    Each is read, and followed only if it is the same photo.
    """
    result = fac.relink(old, new, store=store, progress=progress)
    exit_if_json(result)
    say(f"Followed {counted(result.photos, 'photo')} to the new place.")
    render.skipped_files(result.left, "--json")
    say_notes(result.notes)
    say_next("see whether any photo is still missing", "fac status")


@commands.command()
@options.backbone
@options.embedding
@options.plugin
@options.store
def reembed(**arguments: Any) -> None:
    """Move the project to another backbone or image size.

    Every batch is embedded and sorted again, with its names and verdicts, and later commands go on from
    there. An option that you leave out stays as it is.
    """
    result = fac.reembed(progress=progress, **arguments)
    exit_if_json(result)
    intake, found = result.intake, result.discovery
    if intake.embedded:
        say(f"Embedded {counted(intake.embedded, 'image')} on {intake.hardware}.")
    say(f"The project is now in the space {intake.space}: {intake.features}.")
    say(f"Every batch has been sorted again, into {counted(found.categories, 'category')} (run {found.run}).")
    say_notes(intake.notes + found.notes)
    say_next("check the categories", "fac review")
