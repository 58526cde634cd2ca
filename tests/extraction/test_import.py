from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import blobs, paint_classes, save_session

from fac.store.root import Store


@pytest.mark.parametrize("kind", ["npz", "npy", "h5"])
def test_each_kind_of_file_gives_the_same_session(cli, kind):
    features, truth = blobs(range(3))
    np.savez("x.npz", features=np.asfortranarray(features, np.float64), labels=truth.astype(str))
    np.save("x.npy", features)
    np.save("y.npy", truth)
    with h5py.File("x.h5", "w") as file:
        file.update(features=features, labels=truth.astype("S"))
    cli("import", f"x.{kind}", "--session", 0, *["--labels", "y.npy"] * (kind == "npy"))

    session = Store("features").existing_space(None).session(0)
    items = session.items()
    assert [(item.id, item.label) for item in items] == [(str(row), str(name)) for row, name in enumerate(truth)]
    np.testing.assert_array_equal(session.features(items), features)


def test_importing_again_changes_nothing_and_another_file_adds(cli):
    np.save("a.npy", blobs([0], each=2)[0])
    np.save("b.npy", blobs([1], each=2)[0])
    totals = [cli.json("import", name, "--session", 1)["sessions"][0]["images"] for name in ["a.npy", "b.npy"] * 2]
    assert totals == [2, 4, 4, 4]
    assert cli.json("import", "b.npy", "--session", 1, "--replace")["sessions"][0]["images"] == 2


def test_a_file_whose_ids_have_been_corrected_renames_its_rows(cli):
    for ids in (["a", "b"], ["c", "d"]):
        np.savez("rows.npz", features=np.eye(2), ids=ids)
        cli("import", "rows.npz", "--session", 1)
    assert [item.id for item in Store("features").space(None).session(1).items()] == ["c", "d"]


def _with(value):
    features = blobs([0])[0]
    features[7] = value
    return features


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"features": _with(np.nan)}, "NaN or infinity in 1 row, first in row 7"),
        ({"features": _with(0)}, "only zeros"),
        ({"features": np.ones((5, 48))}, "48 feature columns, but the earlier ones have 32"),
        ({"features": np.ones(5)}, "shape (5,)"),
        ({"features": np.ones((0, 32))}, "shape (0, 32)"),
        ({"x": np.ones((5, 32))}, "named 'features'"),
        ({"features": np.ones((2, 32)), "ids": ["a", "a"]}, "the id 'a' on 2"),
        ({"features": np.ones((2, 32)), "labels": ["a"]}, "one value a row"),
        ({"features": np.ones((2, 32)), "labels": np.array(["a", None])}, "pickled"),
    ],
)
def test_bad_features_leave_the_store_as_it_was(cli, arrays, cause):
    cli("import", save_session("good.npz", range(2), "labels", each=2), "--session", 0)
    np.savez("bad.npz", **arrays)
    assert cause in cli.refuses("import", "bad.npz", "--session", 1)


def test_bad_files_make_no_store(cli):
    Path("text.npz").write_text("not an archive")
    assert "does not exist" in cli.refuses("import", "gone.npz", "--session", 0)
    assert "damaged" in cli.refuses("import", "text.npz", "--session", 0)
    assert "only one class" in cli.refuses("import", save_session("one.npz", [0], "labels"), "--session", 0)
    assert "--session" in cli.refuses("import", "one.npz")


def test_photos_and_imported_features_need_spaces_of_their_own(imported, tiny):
    photos = [paint_classes("known", ["red", "blue"]), "--session", 0, *tiny]
    assert "--space" in imported.refuses("extract", *photos)
    imported("extract", *photos, "--space", "photos")
    assert "--space" in imported.refuses("import", "s1.npz", "--session", 1, "--space", "photos")

    assert imported.json("discover", "--session", 0)["categories"] == 6
    assert "no backbone" in imported.refuses("predict", "known", "--out", "out.csv")
    result = imported.json("discover", "--space", "photos")
    assert (result["run"], result["categories"]) == ("run-2", 2)


def test_a_second_writer_is_refused(imported):
    with Store("features").writing(), ThreadPoolExecutor() as other:
        assert "another fac command" in other.submit(imported.refuses, "import", "test.npz", "--session", 3).result()
        assert "Session" in imported("status")


@pytest.mark.parametrize(("site", "time"), [("sites", "times"), ("site", "time")])
def test_sites_and_times_are_read_under_either_spelling_and_a_time_must_be_a_date(cli, site, time):
    arrays = {"features": np.eye(3), "labels": ["a", "b", "b"], site: ["creek", "", "ridge"]}
    np.savez("rows.npz", **arrays, **{time: np.array(["2024-05-31T18:30", "NaT", "2024-06-01"], "M8[ns]")})
    cli("import", "rows.npz", "--session", 0)
    cli("discover")
    assert [(row["site"], row["time"]) for row in cli.rows("export")] == [
        ("creek", "2024-05-31T18:30:00"),
        ("", ""),
        ("ridge", "2024-06-01T00:00:00"),
    ]
    np.savez("rows.npz", **arrays, **{time: ["31/05/2024"] * 3})
    assert "'31/05/2024', which is no time" in cli.refuses("import", "rows.npz", "--session", 1)
