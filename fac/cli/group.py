"""The command `fac` itself, with which every other registers."""

from typing import Any

import click

from fac.cli.terminal import remember_json
from fac.core.version import __version__

_JSON_HELP = "Print the result as JSON."


class _Command(click.Command):
    """Every command takes --json."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        add_option = click.option("--json", is_flag=True, expose_value=False, callback=remember_json, help=_JSON_HELP)
        add_option(self)


class _Group(click.Group):
    """Its help lists the commands in the order in which they were registered."""

    command_class = _Command
    group_class = type  # click's way to say that sub-groups have this class too

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("fac", cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="fac %(version)s")
def commands() -> None:
    """Sort batches of photos into the categories you know and the new ones in them.

    \b
      fac add known/                     a sub-folder for each class
      fac add spring/                    no labels; prints what is new
      fac report --out report.html       see what is new
      fac review                         name it, and correct it
      fac audit --draw 200               measure how right the names are
      fac export --out spring.csv
      fac predict summer/ --out summer.csv
    """
