"""The command as a shell meets it."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fac


def test_the_version_and_the_help(cli):
    assert cli() == cli("--help")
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
    words = [sys.executable, "-m", "fac", "discover", "--session", "0", "--seed", str(seed)]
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
    monkeypatch.setattr("fac.cli.terminal.SECONDS_BETWEEN_LINES", 0)
    outcome = imported.attempt("discover")
    assert "3/3 sessions" in outcome.err.splitlines()[-1]
    assert not {"\x1b", "\r"} & set(outcome.out + outcome.err)


def test_a_name_that_the_output_cannot_spell_is_escaped(imported):
    imported("discover")
    imported.decide((6, "name", "鷺"))
    words, plain = [sys.executable, "-m", "fac", "review", "log"], os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u9dfa" in subprocess.run(words, env=plain, capture_output=True, check=True).stdout
