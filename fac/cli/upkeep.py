"""The commands that look after a store and a machine."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fac
from fac.cli import options
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, progress, say, say_next, say_table
from fac.core.text import counted

if TYPE_CHECKING:
    from fac.upkeep.status import SessionStatus, SpaceStatus, Status


@commands.command()
@click.option("--skipped", is_flag=True, help="List every file that could not be read.")
@options.store
def status(skipped: bool, store: Path) -> None:
    """Show what a store holds, and what to do next."""
    result = fac.status(store=store)
    exit_if_json(result)
    if not result.spaces:
        say(f"There are no images in {result.store}.")
        say_next("bring in the first batch", "fac add FOLDER")
        return
    say(f"The store uses {result.bytes / 1e6:,.1f} MB in the folder {result.store}. Run fac clean to see what for.")
    for space in result.spaces:
        say()
        _show_space(space, list_skipped=skipped)
    if result.runs:
        say()
        _show_runs(result)
    say()
    if result.decisions:
        say(f"Review has made {counted(result.decisions, 'decision')}; fac review log lists them.")
    _show_next_step(result)


@commands.command()
@click.option("--repair", is_flag=True, help="Make lost features again, from the photos or files they came from.")
@click.option("--give-up", is_flag=True, help="Accept the loss of review entries and runs that cannot be read.")
@options.store
def verify(**arguments: Any) -> int:
    """Find damaged and missing files, and say how to rebuild them.

    Without an option it changes nothing. It exits with 1 if it finds any.
    """
    result = fac.verify(**arguments, progress=progress)
    status = 1 if result.faults else 0
    exit_if_json(result, status)
    for fault in result.faults:
        say(f"{fault.path}: {fault.problem}")
        say(f"  To mend it, {fault.fix}")
    found = f"found {counted(len(result.faults), 'fault')}" if result.faults else "nothing is damaged or missing"
    say(f"Checked {counted(result.files, 'file')}: {found}.")
    if result.faults:
        say_next("mend them as said above, and check again", "fac verify")
    else:
        say_next("see what the store holds", "fac status")
    return status


@commands.command()
@click.option("--run", "runs", multiple=True, metavar="NAME", help="Remove this run. Repeatable.")
@click.option("--old-runs", is_flag=True, help="Remove every run but the current one.")
@click.option(
    "--cache",
    "caches",
    multiple=True,
    metavar="NAME",
    help="Empty tokens, trials, thumbnails, suggestions or index. Repeatable.",
)
@click.option("--space", "spaces", multiple=True, metavar="NAME", help="Remove this space and its runs. Repeatable.")
@click.option("--leftovers", is_flag=True, help="Remove what killed commands left behind.")
@options.store
def clean(**arguments: Any) -> None:
    """Show what takes disk space, and remove old runs or caches.

    Without an option it removes nothing. Review decisions, the current run and its features always stay.
    """
    result = fac.clean(**arguments)
    exit_if_json(result)
    if result.removed or result.freed:
        say(f"Removed {', '.join(result.removed) or 'leftovers'}, which freed {result.freed / 1e6:,.1f} MB.")
        say()
    rows = []
    for usage in result.usage:
        title = {"shared": "results that runs share", "reviews": "review decisions"}.get(usage.kind, usage.kind)
        command = f"fac clean --{usage.kind} {usage.name}" if usage.removable else ""
        rows.append([f"{title} {usage.name}", command, usage.bytes / 1e6])
    say_table(["What", "To remove it", "MB"], rows, text_columns=2)
    say()
    say_next("remove what you no longer need as shown above, or see what the store holds", "fac status")


@commands.command()
@options.network
@options.device
@options.precision
def doctor(**arguments: Any) -> int:
    """Show what this machine will use, check it, and time it.

    It needs no store and no photos. It downloads the backbone's weights if they are missing, and exits with 1 if a
    check fails.
    """
    result = fac.doctor(**arguments)
    status = 0 if all(check.passed for check in result.checks) else 1
    exit_if_json(result, status)
    rows = [
        ["Versions", ", ".join(f"{name} {version}" for name, version in result.versions.items())],
        ["Photos are embedded on", f"{result.device}, in {result.precision}"],
        ["Clustering runs in", result.clustering],
        ["Threads", f"{result.threads} of {counted(result.cores, 'core')}"],
        ["Backbones that work offline", ", ".join(result.cached_backbones) or "none"],
    ]
    say_table(["What", "On this machine"], rows, text_columns=2)
    say()
    checks = ([check.name, "passed" if check.passed else "FAILED", check.finding] for check in result.checks)
    say_table(["Check", "Result", "Finding"], checks, text_columns=3)
    say()
    if rate := result.images_a_second:
        say(f"Expect about {rate:,.0f} small photos a second with {result.backbone}. Large photos take longer to read.")
    if status == 0:
        say_next("bring in a batch", "fac add FOLDER")
    else:
        say_next("mend what failed, or check the plainest path", "fac doctor --device cpu --precision float32")
    return status


def _show_space(space: SpaceStatus, *, list_skipped: bool) -> None:
    say(f"The images are described by {space.features} (space {space.name}).")
    header = ["Session", "From", "Added", "Taken", "Sorted", "Images", "MB", "Labelled", "Classes", "For scoring"]
    say_table([*header, "Skipped", "Missing"], map(_session_row, space.sessions), text_columns=5)
    if missing := [path for session in space.sessions for path in session.missing]:
        say(f"The store cannot find {counted(len(missing), 'photo')} where it had them, such as {missing[0]}.")
        say("If they have moved: fac relink OLD NEW")
    if list_skipped:
        for session in space.sessions:
            for entry in session.skipped:
                say(f"  {entry.path}: {entry.reason}")


def _session_row(session: SessionStatus) -> list[object]:
    first, *others = (
        os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path for path in session.sources
    )
    sources = f"{first} and {len(others):,} more" if others else first
    taken = session.first if session.first == session.last else f"{session.first} to {session.last}"
    is_sorted = None if session.is_sorted is None else "yes" if session.is_sorted else "no"
    sizes = [session.images, session.bytes / 1e6 or None, session.labelled, session.classes, session.with_truth]
    problems = [len(session.skipped), len(session.missing)]
    return [str(session.session), sources, session.added, taken, is_sorted, *sizes, *problems]


def _show_runs(result: Status) -> None:
    rows = []
    for run in result.runs:
        name = f"{run.name} (current)" if run.name == result.current_run else run.name
        counts = ",".join("auto" if k is None else str(k) for k in run.k)
        method = f"{run.method}, supervised" if run.supervised else run.method
        rows.append([name, run.space, method, counts or None, str(run.seed), run.last_session, run.categories])
    say_table(["Run", "Space", "Method", "New classes", "Seed", "Last session", "Categories"], rows, text_columns=4)


def _show_next_step(result: Status) -> None:
    run = next((run for run in result.runs if run.name == result.current_run), None)
    space = next((space for space in result.spaces if run and space.name == run.space), result.spaces[0])
    if run and run.changed_sessions:
        say(f"Session {run.changed_sessions[0]} has changed since it was sorted.")
        say_next("sort it again", "fac discover")
    elif unsorted := [session.session for session in space.sessions if session.is_sorted is False]:
        say(f"Session {unsorted[0]} is not sorted yet.")
        say_next("sort it", "fac discover")
    elif run and not result.decisions and any(each.labelled < each.images for each in space.sessions):
        say_next("name and check the categories", "fac review")
    else:
        say_next("sort the next batch", "fac add FOLDER")
