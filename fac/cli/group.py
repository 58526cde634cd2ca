"""The command `fac` itself, with which every other registers."""

import click

from fac.core.version import __version__


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group("fac", cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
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
