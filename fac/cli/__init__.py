"""The command line: it parses, calls and renders. Whatever is slow to import is imported inside a command.

To add a command:

1. Write the work as a function in the folder of its step, returning a dataclass. `fac/__init__.py` lists it three
   times: for type checkers, in `__all__` and in `_MODULES`.
2. Write a click command that calls it and hands the result to `terminal.show`, in the module of its kind: `audit`,
   `batches`, `extraction`, `runs`, `review`, `experiments` or `upkeep`. Shared options are in `options`.
3. Add it to `_COMMANDS` below. Give the command, the function and its result a row each in docs/interface.md,
   which the tests hold against the code, and run ``make docs``.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from fac import __version__
from fac.cli import audit, batches, experiments, extraction, review, runs, upkeep
from fac.cli.terminal import printable
from fac.core.errors import FacError, is_out_of_gpu_memory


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


# In the order of --help.
_COMMANDS = (
    batches.add,
    extraction.init,
    extraction.extract,
    extraction.import_,
    runs.discover,
    review.report,
    review.review,
    audit.audit,
    runs.export,
    runs.predict,
    runs.records,
    review.suggest,
    review.similar,
    runs.evaluate,
    experiments.sweep,
    experiments.reproduce,
    upkeep.status,
    batches.remove,
    batches.relink,
    batches.reembed,
    upkeep.verify,
    upkeep.clean,
    upkeep.doctor,
    runs.demo,
)
for command in _COMMANDS:
    commands.add_command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and turn every failure that input can cause into one line and an exit status."""
    if arguments is None:  # the process is ours, and a short one would spend a sixth of its time looking for garbage
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not end a command where the output cannot spell it
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return commands.main(arguments, "fac", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        return _fail(f"{error.format_message()} See {error.ctx.command_path if error.ctx else 'fac'} --help.", 2)
    except FacError as error:
        return _fail(str(error), 1)
    except OSError as error:
        # HDF5 puts a page of detail where the system has a phrase.
        cause = os.strerror(error.errno) if error.errno else str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause, 1)
    except MemoryError:
        return _fail("the machine ran out of memory; what was finished is kept. Use smaller sessions.", 1)
    except (click.Abort, KeyboardInterrupt):
        print("Interrupted. What was finished is kept; run the command again to go on.", file=sys.stderr)
        return 130  # as a shell gives for SIGINT
    except RuntimeError as error:
        if not is_out_of_gpu_memory(error):
            raise
        return _fail(
            "the GPU ran out of memory; what was finished is kept. Lower a batch_size, or use --device cpu.", 1
        )


def _fail(message: str, status: int) -> int:
    print(f"fac: {printable(message)}", file=sys.stderr)
    return status
