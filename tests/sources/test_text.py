"""Users' text comes in as they typed it, and goes out as text."""

import csv
import os
from pathlib import Path

import pytest
from conftest import paint

import fac
from fac.core.files import write_csv
from fac.core.text import fold_name
from fac.sources.checklists import read_checklist
from fac.sources.listing import list_all_photos
from fac.sources.tables import read_table
from fac.sources.text_files import read_text

NAMES = ["lièvre", "garça-real", "à l'étang", "Mäusebussard", "10 µm", "Cetti\u2019s warbler", "bœuf", "€5"]


def labels(path):
    return [row.cells["label"] for row in read_table(path, required="path", known=frozenset())]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_table_is_read_however_windows_saved_it(tmp_path, encoding):
    path = tmp_path / "names.txt"
    for name in NAMES:
        path.write_text(f"path\tlabel\r\na.jpg\t{name}\r\n", encoding)
        assert labels(path) == [name]
    path.write_text("\r\n".join(NAMES), encoding)
    assert read_checklist(path) == NAMES


@pytest.mark.parametrize(
    ("name", "encoding", "code_page"),
    [("łoś", "cp1250", "cp1250"), ("волк", "cp1251", "cp1251"), ("狐", "cp932", "cp932"), ("狐", "utf-8", "cp1252")],
)
def test_one_name_at_the_end_of_a_long_table_is_enough(tmp_path, name, encoding, code_page):
    text = "path,label\n" + "DCIM/IMG_0001.JPG,fox\n" * 12_000 + f"z.jpg,{name}\n"
    (tmp_path / "m.csv").write_text(text, encoding)
    assert read_text(tmp_path / "m.csv", code_page) == text


def test_no_cell_is_a_formula_and_each_is_read_back(tmp_path):
    texts = ["=1+1", "@home", "-x", "+A1", "'=1+1", "'-5", "'quoted'", "-5", "+1.5e3"]
    write_csv(tmp_path / "m.csv", [["path", "label"], *(["a.jpg", text] for text in texts)])
    written = [label for _, label in csv.reader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines()[1:])]
    assert written == ["'=1+1", "'@home", "'-x", "'+A1", "''=1+1", "''-5", "'quoted'", "-5", "+1.5e3"]
    assert labels(tmp_path / "m.csv") == texts


def test_a_name_in_latin_1_bytes_goes_out_as_utf_8_and_is_found_again(cli, tiny):
    odd = os.fsdecode(b"caf\xe9/pr\xe9.png")
    for number, name in enumerate([odd, os.fsdecode(b"caf\xe9/b.png"), "=1+1/a.png", "=1+1/b.png"]):
        paint(Path("photos", name), "blue" if "=" in name else "red", number)
    cli("extract", "photos", "--session", 0, "--no-adapt", *tiny)
    fac.discover()
    rows = fac.export(out="out.csv").rows
    assert "\ncaf\\xe9/pr\\xe9.png," in Path("out.csv").read_text("utf-8-sig")
    items, _ = list_all_photos(Path("out.csv"))
    assert ([item.path for item in items], items[0].label) == ([row.path for row in rows], "=1+1")

    Path("sheet.csv").write_text("id,action,value\ncaf\\xe9/pr\\xe9.png,move,'=1+1\n'=1+1/a.png,move,caf\\xe9\n")
    cli("review", "apply", "sheet.csv")
    names = {row.id: row.name for row in fac.export().rows}
    assert (names[odd], names["=1+1/a.png"]) == ("=1+1", "caf\\xe9")
    assert len(set(names.values())) == 2

    Path("photos/m.csv").write_text("path\ncafé/pré.png\n", "cp1252")
    assert Path(list_all_photos(Path("photos/m.csv"))[0][0].path).samefile(Path("photos", odd))


def test_a_quotation_mark_that_is_never_closed_loses_no_rows(tmp_path):
    (tmp_path / "m.csv").write_text('path,label,note\na.jpg,fox,"two\nlines"\nb.jpg,fox,"far off\nc.jpg,hare,\n')
    with pytest.raises(fac.FacError, match="line 4 opens a quotation mark"):
        labels(tmp_path / "m.csv")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_fences_of_a_table_or_list_that_was_copied_from_markdown_are_no_rows(tmp_path, end):
    path = tmp_path / "copied.txt"
    path.write_bytes(end.join(["```csv", "path,label", "a.jpg,fox", "```", ""]).encode())
    assert [item.id for item in list_all_photos(path)[0]] == ["a.jpg"]
    path.write_bytes(end.join(["```text", "fox", "hare", "```"]).encode())
    assert read_checklist(path) == ["fox", "hare"]


def test_a_spreadsheets_curly_apostrophe_makes_no_other_name():
    assert (
        fold_name("Cetti\u2019s warbler \u2013 male")
        == fold_name("cetti's warbler - male")
        != fold_name("cettis warbler")
    )
