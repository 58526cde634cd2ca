"""Results on stdout and progress on stderr. Users' text is never read as markup or as control codes."""

import dataclasses
import json
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any, cast

import click
from click.core import ParameterSource

from fac.core.progress import Advance

SECONDS_BETWEEN_LINES = 10  # of progress, where stderr is no terminal; a round number


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str = "") -> None:
    print(printable(text))


def say_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(f"Note: {note}.")


def say_next(purpose: str, command: str) -> None:
    """Print the last line of a result. The ``command`` gets the given --store, --space and --run."""
    context = click.get_current_context()
    root = cast(click.Group, context.find_root().command)
    accepted = {option.name for option in root.commands[command.split()[1]].params}
    for option in ("store", "space", "run"):
        for level in filter(None, (context, context.parent)):
            if option in accepted and level.get_parameter_source(option) == ParameterSource.COMMANDLINE:
                command += f" --{option} {shlex.quote(str(level.params[option]))}"
                break
    say(f"Next: {purpose} with {command}")


def remember_json(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    context.meta["fac.json"] = is_given


def exit_if_json(result: object, status: int = 0) -> None:
    """If the command was given --json, print its result so and end it with that exit status."""
    context = click.get_current_context()
    if context.meta["fac.json"]:
        print(json.dumps(result, indent=2, default=_fields))
        context.exit(status)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
    """Columns after the first ``text_columns`` hold figures. No cell is ever cut short to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        grid.add_column(Text(title), justify="left" if position < text_columns else "right")
    for row in rows:
        grid.add_row(*(Text(printable(_cell(value))) for value in row))
    Console(width=10_000).print(grid)


def progress(description: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    if not total:
        return nullcontext(lambda done: None)
    return (_bar if sys.stderr.isatty() else _lines)(description, total, unit)


@contextmanager
def _bar(description: str, total: int, unit: str) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    count = "{task.completed:,}/{task.total:,} {task.fields[unit]}, {task.fields[rate]:,.1f}/s,"
    columns = ("{task.description}", BarColumn(24), count, TimeRemainingColumn(), "left")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description, total=total, unit=unit, rate=0)
        yield lambda done: bar.update(task, advance=done, rate=bar.tasks[0].speed or 0)


@contextmanager
def _lines(description: str, total: int, unit: str) -> Iterator[Advance]:
    """Print a line now and then, for a log file. There, rich would print nothing until the end."""
    start = printed = time.monotonic()
    count = untimed = 0

    def advance(done: int) -> None:
        nonlocal count, untimed, start, printed
        count, now = count + done, time.monotonic()
        if not untimed:  # the first step may include loading a backbone
            untimed, start = count, now
        elif now - printed >= SECONDS_BETWEEN_LINES:
            printed = now
            rate = max(count - untimed, 1) / max(now - start, 1e-6)
            left = timedelta(seconds=round((total - count) / rate))
            print(f"{description}: {count:,}/{total:,} {unit}, {rate:,.1f}/s, {left} left", file=sys.stderr, flush=True)

    yield advance


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _fields(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
