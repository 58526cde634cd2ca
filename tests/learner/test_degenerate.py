"""Data at the edges gives a sensible result or a clear error; and what must hold for any data."""

import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from conftest import QUICK, blobs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fac
from fac.compute.partitions import renumber_groups
from fac.core.types import Item, Reassignments, SessionAssignment
from fac.methods.memory.gaussians import STATISTICS
from fac.methods.memory.low_rank import GaussianMemory
from fac.store.root import Store
from fac.store.runs import Step

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)

KNOWN, LABELS = blobs(range(4), each=8)
LATER = blobs(range(4, 7), each=8, seed=1)[0]
SESSIONS = {
    "one image later": (KNOWN, LABELS, LATER[:1]),
    "two images later": (KNOWN, LABELS, LATER[:2]),
    "one image a class": (*blobs(range(3), each=1), LATER),
    "a class of one among others": (KNOWN, np.r_[9, LABELS[1:]], LATER),
    "fewer rows than columns": (*blobs(range(2), each=2, width=300), blobs(range(2, 4), each=3, width=300)[0]),
    "two columns": (KNOWN[:, :2], LABELS, LATER[:, :2]),
    "identical rows later": (KNOWN, LABELS, LATER[[0] * 20]),
    "identical rows within each class": (np.eye(4, 32)[LABELS], LABELS, LATER),
    "identical rows throughout": (np.ones((32, 32)), LABELS, np.ones((10, 32))),
    "the same rows again": (KNOWN, LABELS, KNOWN),
    "opposite rows": (KNOWN, LABELS, np.r_[LATER[[0] * 6], -LATER[[0] * 6]]),
    "constant and empty columns": (
        np.c_[KNOWN, np.tile([0, 1], (32, 1))],
        LABELS,
        np.c_[LATER, np.tile([0, 1], (24, 1))],
    ),
    "a large offset": (KNOWN + 1e4, LABELS, LATER + 1e4),
    "huge values": (KNOWN * 1e30, LABELS, LATER * 1e30),
    "tiny values": (KNOWN * 1e-30, LABELS, LATER * 1e-30),
}
METHODS = {
    "revisit": {},
    "graph": {},
    "fac": {"head.min_steps": QUICK["head.min_steps"]},
    "ncm": {},
    "fecam": {},
    "ranpac": {"head.width": 50},
    "ktrfr": {"clusterer.epochs": 2},
    "proxy-anchor": {"trainer.epochs": 2},
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", SESSIONS)
def test_every_row_gets_a_category_and_a_confidence(case, method):
    known, labels, later = SESSIONS[case]
    for options in ({}, {"novel_only": True, "k": 1}):
        learner = fac.Learner(method, settings=METHODS[method])
        first = learner.learn(known, labels)
        assert [learner.names[category] for category in first.categories] == list(map(str, labels))
        for result in (learner.learn(later, **options), learner.learn(later[:3]), learner.predict(known)):
            assert set(result.categories) <= set(range(len(learner.names)))
            assert ((result.confidence >= 0) & (result.confidence <= 1.001)).all()


@pytest.mark.parametrize("case", SESSIONS)
def test_every_command_copes(cli, case):
    known, labels, later = SESSIONS[case]
    np.savez("0.npz", features=known, labels=labels)
    np.savez("1.npz", features=later, truth=np.arange(len(later)) % 2 + 4)
    for words in (["0.npz", "--session", 0], ["1.npz", "--session", 1, "--replace"], ["0.npz", "--test"]):
        cli("import", *words)
    for words in (["discover"], ["evaluate"], ["review", "questions"], ["similar", "0", "--session", 1]):
        assert "NaN" not in cli(*words, "--json")
    cli("report")
    assert ":NaN" not in Path("report.html").read_text()
    assert len(cli.rows("export")) == len(later)


def test_one_unlabelled_image_can_be_a_first_session():
    learner = fac.Learner()
    assert learner.learn(KNOWN[:1]).categories.tolist() == [0]
    assert len(learner.learn(LATER).categories) == len(LATER)


@pytest.mark.parametrize("method", ["revisit", "graph", "fac", "proxy-anchor"])
def test_k_above_the_distinct_rows_and_a_zero_vector_are_refused(method):
    learner = fac.Learner(method, settings=METHODS[method])
    learner.learn(KNOWN, LABELS)
    with pytest.raises(fac.FacError, match="2 distinct images; lower --k"):
        learner.learn(LATER[[0, 1] * 10], k=3, novel_only=True)
    with pytest.raises(fac.FacError, match="only zeros in 1 row, first in row 24"):
        learner.learn(np.r_[LATER, np.zeros((1, 32))])


@pytest.mark.parametrize(
    "layout", [np.float16, np.float64, np.asfortranarray, lambda rows: rows.astype(">f4"), np.int16]
)
def test_any_layout_of_the_same_numbers_gives_the_same_result(cli, layout):
    known, later, tables = (KNOWN * 100).round(), (LATER * 100).round(), []
    for store, form in [("plain", np.float32), ("odd", layout)]:
        np.savez("0.npz", features=form(known), labels=LABELS)
        np.save("1.npy", form(later))
        cli("import", "0.npz", "--session", 0, "--store", store)
        cli("import", "1.npy", "--session", 1, "--store", store)
        cli("discover", "--store", store)
        tables.append(cli.rows("export", "--store", store))
    assert tables[0] == tables[1]
    assert len({row["name"] for row in tables[0]}) == 3


TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=8)
NUMBERS = st.floats(width=32, allow_nan=False)


@seeded
@given(
    st.lists(st.tuples(TEXT, TEXT, TEXT, st.dictionaries(TEXT, TEXT, max_size=2)), min_size=1, max_size=8), st.data()
)
def test_a_session_comes_back_as_it_was_stored(texts, data):
    items = [
        Item(f"{row}{name}", label=label, group=group, hash=f"{row:064}", columns=columns)
        for row, (name, label, group, columns) in enumerate(texts)
    ]
    rows, order = (
        data.draw(arrays(np.float32, (len(items), 3), elements=NUMBERS)),
        data.draw(st.permutations(range(len(items)))),
    )
    with tempfile.TemporaryDirectory() as folder:
        session = Store(folder).space(None).session(0)
        for part in np.array_split(order, min(2, len(order))):
            session.shards.add([items[row].hash for row in part], rows[part])
        session.write(items, [])
        again = Store(folder).space(None).session(0)
        assert again.items() == items
        np.testing.assert_array_equal(again.features(items), rows)


@seeded
@given(
    st.lists(
        arrays(np.int8, st.tuples(st.integers(1, 5), st.just(2)), elements=st.integers(0, 1)), min_size=1, max_size=6
    )
)
def test_state_comes_back_however_its_rows_changed(states):
    steps, nothing = [Step("", {}, 0, False, None, "images", str(number)) for number in range(len(states))], np.zeros(0)
    with tempfile.TemporaryDirectory() as folder:
        results = Store(folder).results
        for step, before, after in zip(
            steps, [{}, *({"rows": state_rows} for state_rows in states)], states, strict=False
        ):
            results.write(
                step, [], [], None, SessionAssignment(*[nothing] * 5), Reassignments(), [], {}, before, {"rows": after}
            )
        for end, expected in enumerate(states, 1):
            np.testing.assert_array_equal(results.state(steps[:end])["rows"], expected)


@seeded
@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.lists(st.integers(0, 2), min_size=6, max_size=6))
def test_merged_statistics_are_those_of_the_rows_together(classes, into):
    classes, memory = renumber_groups(np.array(classes)), GaussianMemory()
    rows, into = (
        np.random.default_rng(0).standard_normal((len(classes), 5), np.float32),
        renumber_groups(np.array(into)[: classes.max() + 1]),
    )
    merged, together = (
        memory.combine(memory.update(None, rows, classes), into, into.max() + 1),
        memory.update(None, rows, into[classes]),
    )
    for name in {*STATISTICS, "variances"} - {"factors"}:
        np.testing.assert_allclose(getattr(merged, name), getattr(together, name), atol=1e-4)


@seeded
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5)), min_size=1, max_size=30), st.permutations(range(6)))
def test_a_score_is_the_best_matchs_whatever_the_categories_are_called(pairs, renaming):
    truth, found = np.array(pairs).T
    best = max(np.mean(np.array(match)[found] == truth) for match in permutations(range(6)))
    for categories in (found, np.array(renaming)[found]):
        for matching in ("session", "pooled", "joint"):
            assert fac.score([truth], [categories], truth, categories, matching=matching).last == pytest.approx(
                100 * best
            )
