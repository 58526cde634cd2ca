"""A result ends with the next thing to do, as a command that can be pasted."""

import shlex

from conftest import save_session


def test_each_result_ends_with_a_command_that_works_on_the_same_store(cli):
    def next_after(*words):
        last = cli(*words, "--store", "my store").splitlines()[-1]
        assert last.startswith("Next: ")
        *command, option, store = shlex.split(last.rpartition(" with fac ")[2])
        assert (option, store) == ("--store", "my store")
        return " ".join(command)

    assert next_after("status") == "add FOLDER"
    assert next_after("add", save_session("0.npz", range(4), "labels")) == "add FOLDER"
    assert next_after("import", save_session("1.npz", range(3, 6), seed=1), "--session", 1) == "discover"
    assert next_after("status") == "discover"
    for command in ("discover", "status", "review questions", "review log"):
        assert next_after(*command.split()) == "review"
    assert next_after("predict", "1.npz", "--out", "out.csv") == "add FOLDER"
    assert next_after("remove", "--session", 1) == "status"
    assert next_after("export", "--out", "out.csv") == "add FOLDER"
    assert next_after("verify") == "status"
