"""The command that says how right the names are."""

from pathlib import Path
from shlex import quote
from typing import Any

import click

import fac
from fac.cli import options
from fac.cli.group import commands
from fac.cli.terminal import exit_if_json, say, say_next, say_notes, say_table
from fac.core.text import counted


@commands.command()
@click.option("--draw", type=click.IntRange(min=1), metavar="N", help="Begin an audit with a sample of N images.")
@click.option("--out", type=options.PATH, metavar="FILE", help="Write the images to label, as .csv, .tsv or .xlsx.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="For a draw that can be repeated.")
@click.option("--number", type=click.IntRange(min=1), metavar="N", help="An earlier audit. Default: the newest.")
@options.run
@options.store
def audit(out: Path | None, **arguments: Any) -> None:
    """Measure how many of the names are right, on a random sample that you label.

    \b
      fac audit --draw 200 --out audit.csv    then write each image's name under value
      fac review apply audit.csv              or label them under Audit in fac review
      fac audit                               the accuracy, with its 95% interval
    """
    result = fac.audit(out=out, **arguments)
    exit_if_json(result)
    for line in f"Audit {result.number}: {result.summary}".split(". "):
        say(f"{line.removesuffix('.')}.")
    if result.names:
        say()
        rows = (
            [each.name, each.mistakes, each.checked, f"{each.accuracy:.1%}", f"{each.low:.1%} to {each.high:.1%}"]
            for each in result.names
        )
        say_table(["Name at the draw", "Wrong ones were", "Checked", "Right", "95% interval"], rows, text_columns=2)
        say()
    say_notes(result.notes)
    unanswered = counted(result.drawn - result.checked, "image")
    if out is not None:
        say(f"Wrote {unanswered} to {out}. From the top down, write each one's name under value.")
        say_next("hand in your answers", f"fac review apply {quote(str(out))}")
    elif result.checked < result.drawn:
        say_next(f"label {unanswered} under Audit in fac review, or in a spreadsheet", "fac audit --out audit.csv")
    else:
        say_next("put these figures on a page that you can pass on", "fac report")
