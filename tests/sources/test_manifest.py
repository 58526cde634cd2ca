from pathlib import Path

import pytest
from conftest import paint, paint_classes

from fac import FacError
from fac.sources.listing import list_all_photos, list_photos

CLEAN = """path,label,truth,session,split,group,Site name
p/red/0.png,007,,0,train,a,Río Claro
p/red/1.png,007,,0,train,a,Río Claro
p/blue/0.png,NA,,0,train,b,"north, upper"
p/blue/1.png,NA,,0,train,b,=1+1
p/cyan/0.png,,cyan,1,train,c,-12.5
p/cyan/1.png,,cyan,1,train,c,
p/cyan/2.png,cyan,,,test,,
"""


@pytest.fixture
def extract(cli, tiny):
    paint_classes("p", ["red", "blue", "cyan"], each=3)

    def run(text, *words, call=cli):
        Path("m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return call("extract", "m.csv", *tiny, "--no-adapt", *words)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("north; ", "north, "),
        CLEAN.replace("path,label", " Path , LABEL "),
        "Survey of 2024,,\n\n" + CLEAN + ",,,,,,\n\n",
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",0,", ",0.0,"),
    ],
    ids=["excel", "semicolons", "header", "title", "windows-paths", "float-sessions"],
)
def test_a_manifest_lists_the_same_photos_however_it_was_saved(tmp_path, text):
    (manifest := tmp_path / "m.csv").write_bytes(CLEAN.encode())
    expected = list_photos(manifest, None)
    manifest.write_bytes(text.encode())
    assert list_photos(manifest, None) == expected


def test_a_manifest_fills_sessions_and_its_columns_reach_the_export(cli, extract):
    extract(CLEAN)
    cli("discover", "--method", "fac", "--k", 1)

    assert [(row["id"], row["name"], row["group"], row["Site name"]) for row in cli.rows("export", "--session", 0)] == [
        ("p/red/0.png", "007", "a", "Río Claro"),
        ("p/red/1.png", "007", "a", "Río Claro"),
        ("p/blue/0.png", "NA", "b", "north, upper"),
        ("p/blue/1.png", "NA", "b", "'=1+1"),
    ]
    assert [(row["truth"], row["Site name"]) for row in cli.rows("export")] == [("cyan", "-12.5"), ("cyan", "")]
    assert cli.json("evaluate")["test_images"] == 1


def test_a_project_of_a_manifest_needs_no_path_after_init(cli, tiny):
    paint_classes("p", ["red", "blue", "cyan"], each=3)
    Path("m.csv").write_bytes(CLEAN.encode())
    assert "--sessions" in cli.refuses("init", "--root", "m.csv", "--sessions", 2)
    for command in (["init", "--root", "m.csv"], ["extract", "--no-adapt", *tiny]):
        sizes = [(each["session"], each["images"]) for each in cli.json(*command)["sessions"]]
        assert sizes == [(0, 4), (1, 2), ("test", 1)]


def test_a_column_named_like_one_of_ours_is_kept_apart(cli, extract):
    extract(CLEAN.replace("Site name", "name"), "--session", 0)
    cli("discover")
    assert [cli.rows("export")[0][column] for column in ("name", "manifest_name")] == ["007", "Río Claro"]


def test_rows_taken_out_leave_and_archived_photos_stay(cli, extract):
    extract(CLEAN)
    Path("p/red/0.png").unlink()
    sessions = extract(CLEAN.replace("p/blue/1.png", "p/blue/gone.png"), call=cli.json)["sessions"]
    assert (sessions[0]["images"], sessions[0]["removed"]) == (3, 1)
    assert [Path(entry["path"]).name for entry in sessions[0]["skipped"]] == ["gone.png"]


def test_no_table_is_written_over_its_manifest(cli, extract):
    extract(CLEAN)
    cli("discover", "--method", "fac", "--k", 1)
    assert "another file name" in cli.refuses("export", "--out", "m.csv")
    assert "another file name" in cli.refuses("predict", "m.csv", "--out", "m.csv")
    assert len(cli.rows("predict", "m.csv")) == 7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("path", "file"), "no 'path' column"),
        (CLEAN.replace(",1,train", ",one,train"), "line 6 has the session 'one'"),
        (CLEAN.replace("test", "val"), "line 8 has the split 'val'"),
        (CLEAN.replace("red/1", "red/0"), "lines 2 and 3"),
        (CLEAN.replace('"north, upper"', "north, upper"), "line 4 has more cells"),
        (CLEAN.replace("truth", "Label"), "two columns named 'label'"),
        (CLEAN.replace("p/", "q/"), "No such file"),
        (CLEAN.encode() + bytes(99), "CSV UTF-8"),
        (CLEAN.splitlines()[0], "lists no images"),
    ],
)
def test_a_faulty_manifest_is_refused_by_line(cli, extract, text, cause):
    assert cause in extract(text, call=cli.refuses)


def test_a_box_may_have_exponents_but_no_points_for_thousands(tmp_path):
    def box(text):
        (tmp_path / "m.csv").write_text(f"path,box\na.jpg,{text}\n")
        (item,), _ = list_all_photos(tmp_path / "m.csv")
        return item.box

    assert box("1.05e+01 2.0E+01 1.3e+03 12.125") == "10.5,20,1300,12.125"
    with pytest.raises(FacError, match="thousands"):
        box("10 20 1.300 200")


@pytest.mark.parametrize("folder", ["cards", "link"])
def test_a_layout_of_full_paths_needs_the_folder_where_its_levels_start(cli, tiny, folder):
    for number, site in enumerate(["ford", "weir"]):
        paint(f"cards/{site}/0.png", "red", number)
    Path("link").symlink_to("cards", target_is_directory=True)
    Path("lists").mkdir()
    Path("lists/all.csv").write_text(f"path\n{Path.cwd()}/{folder}/ford/0.png\n{Path.cwd()}/{folder}/weir/0.png\n")
    command = ["add", "lists/all.csv", "--layout", "site", "--unlabelled", *tiny]
    assert "--root" in cli.refuses(*command)
    cli(*command, "--root", folder)
    assert [row["site"] for row in cli.rows("export")] == ["ford", "weir"]
