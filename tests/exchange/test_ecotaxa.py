"""EcoTaxa's tables are read as its importer reads them, and written as it demands."""

import csv
import io
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from fac import FacError
from fac.exchange.formats.ecotaxa import write_ecotaxa
from fac.exchange.table import Result
from fac.sources.listing import list_all_photos, list_photos

ANNOTATION = "object_annotation_status object_annotation_category object_annotation_category_id"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(columns, *rows):
    """An object for each row, whose cells are joined by commas."""
    header = ["object_id", "img_file_name", *columns.split()]
    lines = [header, ["[t]"] * len(header), *([f"o{n}", f"{n}.png", *row.split(",")] for n, row in enumerate(rows))]
    return "\n".join(map("\t".join, lines))


def listed(text, name="ecotaxa_a.tsv", encoding="utf-8-sig", classes=None):
    Path(name).write_text(text, encoding)
    return list_photos(Path(name), 0, classes=classes)[0][0]


def predicted(items, name):
    notes = write_ecotaxa(Path("ecotaxa_out.tsv"), [Result(i, name, status="confident") for i in items]).notes
    _, _, *rows = csv.reader(Path("ecotaxa_out.tsv").read_text("utf-8-sig").splitlines(), delimiter="\t")
    return [row[:5] for row in rows], notes


@pytest.mark.parametrize("name", ["ecotaxa_a.tsv", "ecotaxa_a.txt", "saved again.csv"])
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig", "utf-16"])
def test_any_of_its_tables_gives_the_same_labels(name, encoding):
    text = table(f"{ANNOTATION} object_comment", "Validated,larve d'été,,by the path", "predicted,egg,11,", "noid,,,")
    assert [item.label for item in listed(text, name, encoding)] == ["larve d'été", "", ""]


@pytest.mark.parametrize(
    "times",
    [
        {"0420": "04:20:00", "420": "04:20:00", "5": "00:05:00", "2243.0": "22:43:00", "12000": "12:00:00"},
        {"042005": "04:20:05", "000420": "00:04:20", "04:20:05": "04:20:05", "4:20": "04:20:00"},
        {"42005": "04:20:05", "12000": "01:20:00", "420": "00:04:20"},  # a spreadsheet has dropped the zeros
    ],
)
@pytest.mark.parametrize("date", ["20140420", "2014-04-20", "20/04/2014"])
def test_a_time_is_hours_and_minutes_first(date, times):
    items = listed(table("object_date object_time", *(f"{date},{time}" for time in times)))
    assert [item.time.isoformat() for item in items] == [f"2014-04-20T{time}" for time in times.values()]


def test_an_object_is_shown_by_its_image_of_the_lowest_rank():
    text = table("img_rank object_annotation_status object_annotation_category", "10,validated,egg", "2.0,,")
    assert [(item.id, item.label) for item in listed(text.replace("o1", "o0"))] == [("1.png", "egg")]


def test_a_taxon_is_known_by_its_id():
    rows = ["validated,egg,11", "validated,,11.0", "validated,,12", "validated,larva,13", "validated,larva,14", ",,NaN"]
    items = listed(table(ANNOTATION, *rows))
    assert [item.label for item in items] == ["egg", "egg", "12", "larva #13", "larva #14", ""]
    for name, taxon_id in [("egg", "11"), ("12", "12"), ("larva #13", "13"), ("copepod", "")]:
        assert predicted(items, name)[0] == [["o5", "5.png", "predicted", name, taxon_id]]
    assert predicted(items[5:], "12")[0][0][3:] == ["12", "12"]
    assert predicted([replace(items[5], columns={})], "12")[0][0][3:] == ["12", ""]


@pytest.mark.parametrize("classes", [None, "ignore", "truth"])
def test_a_persons_status_is_never_overwritten(classes):
    rows = ["validated,egg,", "dubious,egg,", "Discarded,egg,", "predicted,egg,", ",,"]
    items = listed(table(ANNOTATION, *rows), classes=classes)
    before_anyone_looked = replace(items[1], columns={"object_id": "o1"})
    assert [row[0] for row in predicted([*items, before_anyone_looked], "larva")[0]] == ["o3", "o4"]
    Path("ecotaxa_a.tsv").write_text(table(ANNOTATION, *rows).replace("predicted", "dubious"))
    assert [row[0] for row in predicted(items, "larva")[0]] == ["o4"]
    Path("ecotaxa_a.tsv").unlink()
    written, notes = predicted(items, "larva")
    assert [row[0] for row in written] == ["o3", "o4"]
    assert f"{3 if classes else 2} objects that a person has annotated" in notes[-1]


def test_no_cell_of_the_predictions_is_a_formula():
    rows, notes = predicted(listed(table("sample_id", "net").replace("o0\t0.png", "-o\t-a.png")), "=1+1")
    assert rows == [["'-o", "./-a.png", "predicted", "'=1+1", ""]]
    assert "will not find ids such as '-o'" in notes[0]


def test_the_predictions_name_no_folder_outside_their_own():
    Path("ann").mkdir()
    results = [Result(item, "egg", status="confident") for item in listed(table("sample_id", "net"), "ann/ecotaxa.tsv")]
    for out, image in [("ecotaxa_out.tsv", "ann/0.png"), ("upload/ecotaxa_out.tsv", "0.png")]:
        write_ecotaxa(Path(out), results)
        assert Path(out).read_text("utf-8-sig").splitlines()[2].split("\t")[1] == image


def test_an_archive_may_hold_txt_tables_other_files_and_a_uvp6s_archives():
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr("b_Images/ecotaxa_b.tsv", table(ANNOTATION, "validated,,11"))
        archive.writestr("b_Images/0.png", "pixels")
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("a/ecotaxa_a.txt", table(ANNOTATION, "validated,œuf,11"))
        archive.writestr("a/0.png", "pixels")
        archive.writestr("counts.tsv", "taxon\tcount\n")
        archive.writestr("b_Images.zip", inner.getvalue())
    for _ in range(2):
        items, _ = list_all_photos(Path("export.zip"))
        assert [(item.label, Path(item.path).read_text()) for item in items] == [("œuf", "pixels")] * 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("object_id\tobject_lat\no1\t3\n", "export it from EcoTaxa with its images"),
        (table("img_rank", "first"), "line 3 has the img_rank 'first'"),
        (table("img_rank", "0").replace("0.png", ""), "line 3 has no img_file_name"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(FacError, match=cause):
        listed(text)
