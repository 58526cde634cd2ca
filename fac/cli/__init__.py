"""The command line: it parses, calls and prints. Whatever is slow to import is imported inside a command.

A command is one function under `@commands.command()`, in the module of its kind. It calls the public function of the
same name, hands the result to `terminal.exit_if_json`, and then prints it for people. Options that several commands
share are in `options`. Run ``make docs`` after a change.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from fac.cli.group import commands
from fac.cli.terminal import printable
from fac.core.errors import FacError, is_out_of_gpu_memory

# Each registers its commands as it is imported, and --help lists them in that order.
for module in ("batches", "runs", "review", "audit", "extraction", "experiments", "upkeep"):
    import_module(f"fac.cli.{module}")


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
