"""Results on stdout and progress on stderr. Users' text is never read as markup or as control codes."""

import dataclasses
import json
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from fac.core.progress import Advance

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10  # of progress, where stderr is no terminal; a round number
_COMMANDS_WITH_RUN = ("audit", "discover", "export", "report", "review", "suggest")


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str = "") -> None:
    print(printable(text))


def say_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(f"Note: {note}.")


def say_next(purpose: str, command: str) -> None:
    """The last line of a result. The ``command`` gets the given --store and --run, so that it can be pasted."""
    takes_run = command.split()[1] in _COMMANDS_WITH_RUN
    given = _given("store") + (_given("run") if takes_run else [])
    say(f"Next: {purpose} with {' '.join([command, *given])}")


def _given(option: str) -> list[str]:
    context = click.get_current_context(silent=True)
    while context is not None:
        if context.get_parameter_source(option) == ParameterSource.COMMANDLINE:
            return [f"--{option}", shlex.quote(str(context.params[option]))]
        context = context.parent
    return []


def show(result: T, render: Callable[[T], None], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=2, default=_fields))
    else:
        render(result)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> None:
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
    from rich.progress import BarColumn, Progress

    meter = _Meter(total, unit)
    columns = ("{task.description}", BarColumn(24), "{task.fields[state]}")
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description, total=total, state="")
        yield lambda done: bar.update(task, advance=done, state=meter.advance(done))


@contextmanager
def _lines(description: str, total: int, unit: str) -> Iterator[Advance]:
    meter = _Meter(total, unit)
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(done: int) -> None:
        nonlocal due
        state = meter.advance(done)
        if time.monotonic() >= due:
            print(f"{description}: {state}", file=sys.stderr, flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    yield advance


class _Meter:
    def __init__(self, total: int, unit: str) -> None:
        self._total = total
        self._unit = unit
        self._done = 0
        self._start = time.monotonic()

    def advance(self, done: int) -> str:
        """Count so many more, and return the count, the rate and the time left in words."""
        self._done += done
        rate = max(self._done, 1) / max(time.monotonic() - self._start, 1e-6)
        left = timedelta(seconds=round((self._total - self._done) / rate))
        return f"{self._done:,}/{self._total:,} {self._unit}, {rate:,.1f}/s, {left} left"


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _fields(value: Any) -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
