"""docs/interface.md is a promise: nothing on it may go or change, and nothing public may be missing from it."""

import dataclasses
import inspect
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from types import FunctionType, MethodType
from typing import get_args, get_type_hints

import click
import pytest

import fac
from fac.cli import commands

PAGE = Path(__file__).parents[1] / "docs" / "interface.md"


def command_lines(command, name):
    words = []
    for parameter in command.params:
        is_argument = isinstance(parameter, click.Argument)
        words += [parameter.name.upper()] if is_argument else parameter.opts + parameter.secondary_opts
    yield name, words
    for word, below in getattr(command, "commands", {}).items():
        yield from command_lines(below, f"{name} {word}")


def python_lines(name, thing):
    """A function or class, its methods, and the fields of whatever they return."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        yield name, []
        return
    function = thing.fget if isinstance(thing, property) else thing
    words = []
    for parameter in inspect.signature(function).parameters.values():
        words += ["*"] * (parameter.kind == parameter.KEYWORD_ONLY and "*" not in words)
        default = "silent" if callable(parameter.default) else repr(parameter.default)
        if parameter.name != "self":
            words.append(parameter.name if parameter.default is parameter.empty else f"{parameter.name}={default}")
    yield name, words
    if isinstance(thing, type):
        yield from member_lines(name, thing)
    else:
        yield from result_lines(f"{name}()", get_type_hints(function).get("return"))


def member_lines(name, kind):
    for member, value in vars(kind).items():
        value = getattr(kind, member) if isinstance(value, classmethod) else value
        if not member.startswith("_") and (isinstance(value, FunctionType | MethodType | property)):
            yield from python_lines(f"{name}.{member}", value)


def result_lines(name, kind):
    for inner in get_args(kind):
        yield from result_lines(
            f"{name}[]" if getattr(kind, "__name__", "") in ("list", "dict", "Mapping") else name, inner
        )
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]
        yield name, fields
        yield from member_lines(name, kind)
        for field in fields:
            yield from result_lines(f"{name}.{field}", get_type_hints(kind)[field])


def interface():
    lines = dict(command_lines(commands, "fac"))
    for name in fac.__all__:
        lines |= python_lines(f"fac.{name}", getattr(fac, name))
    return lines


def promised():
    rows = re.findall(r"^\| `(fac.*?)` \| (?:`(.*)` )?\|$", PAGE.read_text(), re.MULTILINE)
    return {name: words.split() for name, words in rows}


def test_all_that_is_promised_is_there():
    present = interface()
    for name, words in promised().items():
        assert set(words) <= set(present[name]), name
        if name.startswith("fac.") and not name.endswith((")", "]")):
            positional = words[: words.index("*")] if "*" in words else words
            assert present[name][: len(positional)] == positional, name


def test_all_that_is_public_is_promised():
    assert {name: set(words) for name, words in interface().items()} == {
        name: set(words) for name, words in promised().items()
    }, "docs/interface.md needs a row for each command, function and result"


def test_the_version(cli):
    assert cli("--version") == f"fac {fac.__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("fac disc", "discover"), ("fac discover --plugin p.py --nov", "--novel-only")]
)
def test_the_shell_completes_words_and_runs_nothing(cli, typed, offered):
    Path("p.py").write_text("open('ran', 'w')")
    asking = {"_FAC_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = subprocess.run([sys.executable, "-m", "fac"], env=os.environ | asking, capture_output=True, text=True)
    assert done.stdout.split() == [f"plain,{offered}"]
    assert not Path("ran").exists()


def on_a_terminal(seed, **variables):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if "COLOR" not in name} | {"TERM": "xterm-256color"}
    words = [sys.executable, "-m", "fac", "discover", "--seed", str(seed)]
    with subprocess.Popen(words, env=plain | variables, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while part := os.read(ours, 4096):
                shown += part
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    return shown.decode()


def test_no_color_is_obeyed(imported):
    colour = re.compile(r"\x1b\[(\d+;)*[349]\d[;m]")
    assert colour.search(on_a_terminal(0))
    assert "Discovering" in (shown := on_a_terminal(1, NO_COLOR="1"))
    assert not colour.search(shown)


def test_progress_is_plain_lines_in_a_pipe(imported, monkeypatch):
    monkeypatch.setattr("fac.cli.terminal._SECONDS_BETWEEN_LINES", 0)
    outcome = imported.attempt("discover")
    assert [line.split(",")[0] for line in outcome.err.splitlines()] == [
        f"Discovering: {n}/3 sessions" for n in (1, 2, 3)
    ]
    assert not {"\x1b", "\r"} & set(outcome.out + outcome.err)


def test_a_name_that_the_output_cannot_spell_is_escaped(imported):
    imported("discover")
    imported.decide((6, "name", "鷺"))
    words, plain = [sys.executable, "-m", "fac", "review", "log"], os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u9dfa" in subprocess.run(words, env=plain, capture_output=True, check=True).stdout
