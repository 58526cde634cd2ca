"""Happy's protocol: its sizes and order as its authors' code has them, and its own figures."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fac.core.types import Item, Reassignments, SessionAssignment
from fac.evaluation.figures import score_run
from fac.learner.assignment_table import AssignmentTable
from fac.sources.protocols import SplitProtocol, happy_order


def test_cifar_100_is_cut_as_published():
    names = [f"{number:02}" for number in range(100)]
    order, protocol = happy_order(names, 0), SplitProtocol.parse("happy")
    assert order[:60] == [*names[:50], "78", "61", "60", "91", "52", "77", "88", "81", "72", "54"]
    items = [Item(f"{name}/{row}", truth=name) for name in names for row in range(500)]
    first, *later = sessions = protocol.cut(items, order, 0)
    assert Counter(item.label for item in first) == dict.fromkeys(names[:50], 400)
    labelled = {item.id for item in first}
    for number, session in enumerate(later):
        seen = 50 + 10 * number
        sizes = dict.fromkeys(order[:seen], 25) | dict.fromkeys(order[seen : seen + 10], 400)
        assert Counter(item.truth for item in session) == sizes
        assert len({item.id for item in session if not item.label} - labelled) == len(session)
    assert protocol.describes([[item.truth for item in session] for session in sessions])
    recurring = SplitProtocol.parse("recurring").cut(items, order, 0)
    assert not protocol.describes([[item.truth for item in session] for session in recurring])


def test_old_is_every_class_seen_before_the_last_session():
    table = AssignmentTable()
    for issued, categories in enumerate(np.arange(3)[:, None], 1):
        placed = SessionAssignment(categories, np.ones(1), np.array(["confident"]), categories, np.arange(1))
        table.add_session(placed, Reassignments(), issued)
    predicted = np.array([0, 0, 0, 2, 1, 2, 2, 2, 1])
    figures = score_run([["a"], ["b"], ["c"]], table, list("aaaabbccc"), [predicted], "joint")
    assert (figures.seen, figures.unseen) == pytest.approx((100 * 4 / 6, 100 * 2 / 3))


def test_the_table_runs_on_a_subsample_that_init_has_cut(cli, tiny):
    for name in range(10):
        for number in range(16):
            Path(f"all/{name}").mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (32, 32), (name % 2 * 200, name // 2 * 60, number)).save(f"all/{name}/{number}.png")
    sizes = cli.json("init", "--root", "all", "--protocol", "happy", "--per-class", 10)["sessions"]
    assert [size["images"] for size in sizes] == [40, 13, 14, 15, 16, 17, 40]
    cli("extract", *tiny)
    (row,) = cli.json("reproduce", "happy-1", "--only", "vb-cgcd", "--seeds", 1)["rows"]
    assert (row["figures"]["m_all"]["mean"] > 70, row["published"]) == (True, {"m_all": 79.9})
    assert "cannot have 0 images" in cli.refuses("init", "--root", "all", "--per-class", 0, "--force")
