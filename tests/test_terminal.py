"""What a command prints for people."""

import re
import shlex

import numpy as np
from conftest import blobs, save_session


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


def test_the_next_command_is_about_the_run_and_space_that_were_written(imported):
    imported("discover", "--session", 0, "--run", "mine")
    assert imported("discover", "--session", 1, "--run", "mine", "--seed", 1).endswith("fac review --run mine-2\n")
    assert imported("import", "s0.npz", "--session", 0, "--space", "other").endswith("fac discover --space other\n")


def test_the_labelled_classes_of_a_first_batch_are_not_called_new(cli):
    features, classes = blobs(range(5))
    np.savez("0.npz", features=features, labels=np.array(["heron", "egret", "gull", "", ""])[classes])
    for printed in (cli("add", "0.npz"), cli("discover")):
        assert re.findall(r"(\S+) \(20\)", printed) == ["new-3", "new-4"]
    assert "2 new categories" in cli.json("report")["headline"]
