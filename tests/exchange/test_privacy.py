"""What is passed on holds no picture of a person, no absolute path and no GPS tag."""

import csv
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import paint, paint_classes
from field import SURVEY, detection, shoot, write_detections
from PIL import ExifTags, Image

import fac
from fac.core.people import is_person_name
from fac.core.types import Item
from fac.exchange.privacy.paths import PathShortener
from fac.exchange.privacy.people import find_files_with_people, is_listed_as_person


def test_people_are_known_by_many_names():
    names = (
        "person, Persons, PEOPLE, human, Homo sapiens, homo_sapiens, H. sapiens, Homo, Human-Camera Trapper, "
        "HumanActivity, 03_human, human (Alex), mammalia;primates;hominidae;homo;sapiens;human, hikers, dog walker, "
        "woman with dog, Field staff, mens, Mensch, Fußgänger, être humain, homme, persona, pessoa, Człowiek, "
        "manniska, человек, άνθρωπος, 人, 人間, 사람, คน, मनुष्य, orang, người"
    )
    assert [name for name in names.split(", ") if not is_person_name(name)] == []


def test_no_animal_is_taken_for_a_person():
    names = (
        "|fox|dog|adult male|new-7|manatee|Portuguese man-of-war|orang-utan|Hunter's hartebeest|Pediculus humanus|"
        "non-human primate|no people|Homoptera|Emberiza|Sylvia personata|worker|ヒトデ|"
        "Spodoptera exempta (Walker, 1856)"
    )
    assert [name for name in names.split("|") if is_person_name(name)] == []


def test_any_word_of_the_source_is_enough():
    plain = Item("weir/1.jpg", columns={"classificationMethod": "human", "site": "Hunter", "observer": "staff"})
    assert not is_listed_as_person(plain)
    assert not is_listed_as_person(replace(plain, id="human-wildlife study/1.jpg"))
    signs = [{"excluded_as": "person"}, {"label": "mens"}, {"truth": "hiker"}, {"id": "weir/People/1.jpg"}]
    signs += [{"columns": {name: "Human"}} for name in ("observationType", "common_name", "Species")]
    assert all(is_listed_as_person(replace(plain, **sign)) for sign in signs)


def test_a_person_takes_their_file_its_copies_and_their_burst_with_them():
    def frame(path, time, site="weir", **more):
        return Item(path, path, columns={"site": site, "time": f"2025-04-01T{time}"}, **{"hash": path} | more)

    person = frame("person", "06:00:30", group="1")
    withheld = [
        person,
        frame("person", "06:00:30", hash="dog", box="0,0,1,1"),
        frame("copy", "09:00:00", "ford", hash="dog"),
        frame("grouped", "07:00:00", group="1"),
        frame("before", "06:00:21"),
        frame("earlier", "06:00:12"),
        frame("after", "06:00:40"),
    ]
    passed = [frame("pause", "06:00:51"), frame("elsewhere", "06:00:30", "ford", group="1")]
    assert find_files_with_people([person], withheld + passed) == {item.path for item in withheld}
    of_a_day = [frame(name, "00:00:00") for name in ("person", "fox")]
    assert find_files_with_people(of_a_day[:1], of_a_day) == {"person"}


def test_paths_are_cut_and_other_text_is_not():
    files = ["/home/ann lee/a/1.jpg", "/home/bo/2.jpg", "C:/Users/Ann Lee/3.jpg", "weir/4.jpg"]
    shortened = PathShortener(["/home/ann lee/cards", "/home"], files).shorten
    cut = {
        "/home/ann lee/cards/weir/1.jpg": "weir/1.jpg",
        "Moved /home/ann lee/a/1.jpg to fox": "Moved 1.jpg to fox",
        "No such file: '/home/bo/2.jpg'": "No such file: '2.jpg'",
        "C:\\Users\\Ann Lee\\3.jpg": "3.jpg",
        "\\\\server\\ann\\5.jpg": "5.jpg",
        "local-dir:/opt/bo/models/clip": "local-dir:clip",
        "file:///srv/ann/6.jpg": "6.jpg",
    }
    assert shortened({"texts": list(cut)}) == {"texts": list(cut.values())}
    kept = ["weir/a/4.jpg", "../x/y", "F/A-18", "fox / badger", "</b></i>", "https://example.org/a/b.jpg", "é/a/b", 3]
    assert shortened(kept) == kept


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny):
    """Foxes, hares and people are labelled. A second card has each of them, and a faint person beside a fox."""
    folder = tmp_path_factory.mktemp("ann lee")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for place, (name, colour) in enumerate({"fox": "red", "hare": "green", "Mensch": "blue"}.items()):
            for number in range(4):
                shoot(f"april/weir/{name}/{name}{number}.jpg", colour, 100 * place + 10 * number)
        Path("april/weir/fox/broken.jpg").write_text("no picture")
        with Image.open("april/weir/fox/fox0.jpg") as photo:
            (exif := photo.getexif())[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 10.0, 0.0)}
            photo.save("april/weir/fox/fox0.jpg", exif=exif)
        frames = {"fox": ("red", 500), "visitor": ("blue", 600), "both": ("red", 700), "next": ("red", 700.1)}
        images = []
        for name, (colour, minutes) in frames.items():
            shoot(f"may/weir/{name}.jpg", colour, minutes)
            people = [detection([0.5, 0, 0.5, 1], 0.4, category="2")] * (name == "both")
            images.append({"file": f"weir/{name}.jpg", "detections": [detection([0, 0, 1, 1]), *people]})
        Path("survey.toml").write_text(SURVEY)
        backbone = {"backbone": "test_vit", "weights": tiny[3], "image_size": 32}
        fac.extract("april", 0, layout="site/label", adapt=False, **backbone)
        fac.extract(write_detections("may/found.json", images), 1, layout="site", threshold=0.8)
        fac.discover()
    return folder


@pytest.fixture
def cards(cli, project):
    shutil.copytree(project / "features", "features")
    shutil.copy(project / "survey.toml", ".")
    return cli


ANIMALS = {"fox", *(f"{name}{number}" for name in ("fox", "hare") for number in range(4))}
EVERYONE = ANIMALS | {"visitor", "both", "next", *(f"Mensch{number}" for number in range(4))}


def in_report(**options):
    fac.report(**options)
    data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', Path("report.html").read_text("utf-8"))[1])
    assert data["thumbnails"].keys() == data["enlargements"].keys()
    return {Path(data["images"]["ids"][int(row)]).stem for row in data["thumbnails"]}


def in_folder(folder):
    return {path.stem for path in Path(folder).rglob("*.jpg")}


def packaged(out, **options):
    fac.export("all", format="camtrap-dp", out=out, survey="survey.toml", **options)
    return in_folder(out)


def test_nobody_is_in_a_report_a_package_or_a_copy_unless_asked_for(cards):
    assert in_report() == packaged("linked") == packaged("copied", copy=True) == ANIMALS
    said = cards("export", "--all", "--folders", "copies", "--copy")
    assert "7 files that may show people" in said
    assert f"Wrote {len(ANIMALS)} images" in said
    assert in_folder("copies") == ANIMALS
    with Path("copied/observations.csv").open(encoding="utf-8") as file:
        assert [row["observationType"] for row in csv.DictReader(file)].count("human") == 6

    cards("export", "--all", "--folders", "everyone", "--copy", "--with-people")
    cards("export", "--all", "--folders", "links")
    assert in_report(with_people=True) == packaged("whole", with_people=True) == EVERYONE
    assert in_folder("everyone") == in_folder("links") == EVERYONE


def test_people_stay_out_once_renamed_or_junk_and_so_does_a_model_keep_them(cards, project):
    cards.decide(("Mensch", "name", "Alex"))
    cards("export", "--model", "model.fac")
    for name, colour in [("stranger", "blue"), ("vixen", "red")]:
        paint(f"june/{name}.jpg", colour, 7)
    cards("predict", "june", "--model", "model.fac", "--folders", "june-sorted", "--copy")
    assert in_folder("june-sorted") == {"vixen"}
    cards("predict", project / "may/weir/both.jpg", "--folders", "known-to-the-store", "--copy")
    assert in_folder("known-to-the-store") == set()
    cards.decide(("Alex", "junk"))
    assert in_report() == packaged("package") == ANIMALS


def test_a_name_from_review_holds_for_earlier_sessions_and_for_runs_without_it(cards):
    cards.decide(("hare", "name", "people"))
    foxes = {name for name in ANIMALS if "fox" in name}
    assert in_report(session=0) == foxes - {"fox"}
    cards("discover", "--no-review")
    assert in_report() == foxes


def test_a_surveys_translation_counts_and_junk_passes_only_if_its_kind_is_known(cards):
    Path("survey.toml").write_text(SURVEY.replace('red = "Vulpes vulpes"', 'hare = "Homo sapiens"'))
    assert packaged("translated") == {name for name in ANIMALS if "fox" in name}
    cards.decide(("hare", "junk"), ("", "junk", "", 1, "weir/fox.jpg#0,0,1,1"))
    assert in_report() == ANIMALS - {"fox"}
    cards("export", "--folders", "copies", "--copy")
    cards("export", "--folders", "links")
    assert [len(list(Path(folder).rglob("fox.jpg"))) for folder in ("copies", "links")] == [0, 1]


def test_what_a_detector_found_in_another_space_counts(cards, project, tiny):
    cards("extract", project / "may", "--session", 0, "--unlabelled", "--space", "whole", *tiny)
    cards("discover", "--space", "whole", "--k", 1)
    assert in_report() == {"fox"}


def test_gps_tags_leave_only_when_asked_for(cards):
    def has_gps(folder):
        with Image.open(next(Path(folder).rglob("fox0.jpg"))) as photo:
            return ExifTags.IFD.GPSInfo in photo.getexif()

    packaged("linked")
    packaged("located", copy=True, with_gps=True)
    cards("export", "--all", "--folders", "plain", "--copy")
    cards("export", "--all", "--folders", "tagged", "--copy", "--with-gps")
    assert [has_gps(folder) for folder in ("linked", "plain", "located", "tagged")] == [False, False, True, True]
    links = [path for path in Path("linked/media").iterdir() if path.is_symlink()]
    assert len(links) == len(ANIMALS) - 1
    assert all(path.is_file() and not path.readlink().is_absolute() for path in links)


def test_tables_lead_to_photos_in_the_home_folder_without_naming_it(cards, project, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(project.parent))
    photos = [row.path for row in fac.export("all").rows]
    assert all(Path(photo).is_absolute() for photo in photos)
    cards("export", "--all", "--out", "out/all.tsv", "--features", "out/f.npy")
    cards("export", "--all", "--out", "out/all.json")
    cards("predict", project / "april", "--out", "out/predicted.csv")
    cards("similar", photos[0], "--out", "out/similar.csv")
    cards("audit", "--draw", 2, "--out", "out/audit.csv")
    for table in Path("out").glob("*.[ct]sv"):
        with table.open(encoding="utf-8-sig") as file:
            paths = [row["path"] for row in csv.DictReader(file, delimiter="\t" if table.suffix == ".tsv" else ",")]
        assert paths
        assert {str(Path("out", path).resolve()) for path in paths} <= set(photos)
    assert not any(str(project.parent).encode() in file.read_bytes() for file in Path("out").iterdir())
    assert [row.path for row in fac.predict("out/predicted.csv").rows] == photos[:12]


def test_nothing_outside_the_home_folder_names_it(cards, project, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(project))
    assert cards.rows("export")[0]["path"] == "~/may/weir/fox.jpg"
    assert "ann lee" not in Path("out.csv").read_text("utf-8")
    assert packaged("package") == ANIMALS
    assert not any(path.is_symlink() for path in Path("package/media").iterdir())
    assert fac.predict("out.csv").rows[0].path == str(project / "may/weir/fox.jpg")


def test_no_report_package_or_model_holds_an_absolute_path(cards, tiny, tmp_path_factory):
    far = Path(paint_classes(tmp_path_factory.mktemp("cards of ann"), ["red"], seed=5), "red/0.png").resolve()
    Path("lists").mkdir()
    Path("lists/far.csv").write_text(f"path\n{far}\n{far.with_name('lost.png')}\n")
    cards("extract", "lists/far.csv", "--session", 2)
    cards("discover")
    cards.decide(("", "move", "hare", 2, far))
    cards("export", "--model", "out/model.fac")
    cards("report", "--out", "out/report.html")
    packaged("out/package", copy=True)
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    for secret in (str(tmp_path_factory.getbasetemp()), "ann lee", "of ann"):
        assert secret.encode() not in written
    assert all(kept in written for kept in (b'"weir/fox/broken.jpg"', b"lost.png", b"with vit.safetensors"))

    predict = ["predict", far, "--model", "out/model.fac", "--store", "none", "--out", "far.csv"]
    assert "vit.safetensors are not there; pass --weights" in cards.refuses(*predict)
    shutil.copy(tiny[3], "out")
    assert "1 reviewed" in cards(*predict)
