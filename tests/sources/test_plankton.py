"""Each plankton object counts once, and is sorted by itself."""

import shutil
from pathlib import Path

import pytest
from conftest import paint, paint_classes
from field import write_objects
from PIL import Image
from scenes import card

import fac

TAXA = ["egg<other", "detritus"] * 8


@pytest.fixture
def net(cli):
    """Of its 16 objects, the first ten are validated."""
    write_objects("net")
    return Path("net/ecotaxa_sample.tsv")


def archive(name):
    return shutil.make_archive(name, "zip", "net")


def annotate(table, number, status, taxon="egg<other\t11"):
    lines = [
        "\t".join([*line.split("\t")[:6], status, taxon]) if line.startswith(f"o{number}\t") else line
        for line in table.read_text().splitlines()
    ]
    table.write_text("\n".join(lines))


def sizes():
    return {each.session: (each.images, each.labelled) for each in fac.status().spaces[0].sessions}


def labels():
    return {row.columns["object_id"]: row.columns.get("label") for row in fac.export("all").rows}


@pytest.mark.parametrize("images", ["same", "renamed", "saved again"])
@pytest.mark.parametrize("command", [["add"], ["extract", "--session", 0]], ids=["add", "extract"])
def test_an_export_under_a_new_name_updates_its_objects(cli, tiny, net, images, command):
    cli("add", archive("april"), "--no-adapt", *tiny)
    annotate(net, 10, "validated")
    annotate(net, 0, "dubious")
    annotate(net, 2, "validated", "larva\t14")
    for path in sorted(Path("net").glob("*.png")):
        if images == "renamed":
            path.rename(path.with_stem(f"{path.stem}_0"))
        elif images == "saved again":
            path.write_bytes(path.read_bytes() + b"\0")
    if images == "renamed":
        net.write_text(net.read_text().replace(".png", "_0.png"))

    cli(*command, archive("may"))
    cli("discover")
    assert sizes() == {0: (16, 10)}
    assert [labels()[name] for name in ("o0", "o2", "o10")] == [None, "larva", "egg<other"]


def test_a_whole_project_updates_each_batch_and_adds_only_its_new_objects(cli, tiny, net):
    def add_object(number):
        paint(f"net/{number}.png", "blue", number)
        net.write_text(f"{net.read_text()}\no{number}\t{number}.png\t0\t20140421\t420\tnet-2\tpredicted\twrong\t13")

    cli("add", archive("april"), "--no-adapt", *tiny)
    add_object(16)
    cli("add", archive("may"))
    add_object(17)
    annotate(net, 10, "validated")
    annotate(net, 16, "validated", "larva\t14")
    cli("add", archive("june"))
    assert sizes() == {0: (16, 11), 1: (1, 1), 2: (1, 0)}

    for older_or_same in ("may.zip", "june.zip"):
        assert cli.json("add", older_or_same)["intake"]["sessions"] == []
    assert len(labels()) == len(fac.export("all").rows) == 18


def test_another_projects_objects_may_have_the_same_ids(cli, tiny, net):
    cli("add", archive("april"), "--no-adapt", *tiny)
    net.write_text(net.read_text().replace("net-1", "net-2"))
    for number in range(16):
        paint(f"net/{number}.png", ["red", "green"][number % 2], 100 + number)
    cli("add", archive("other"))
    assert sizes() == {0: (16, 10), 1: (16, 10)}


@pytest.mark.parametrize("zipped", [False, True])
def test_a_first_archive_needs_nothing_validated(cli, tiny, net, zipped):
    validated = net.read_text()
    net.write_text(validated.replace("validated", "predicted"))
    source = archive("april") if zipped else net
    cli("add", source, *tiny)
    assert sizes() == {0: (16, 0)}

    annotate(net, 0, "validated")
    cli("add", archive("easter"))
    assert sizes() == {0: (16, 1)}
    net.write_text(validated)
    cli("add", archive("may"))
    assert sizes() == {0: (16, 10)}
    assert [row.name for row in fac.export("all").rows] == TAXA


@pytest.mark.parametrize("rest", ["predicted", "absent"])
def test_a_first_archive_may_have_one_validated_taxon(cli, tiny, net, rest):
    header, types, *lines = net.read_text().replace("validated\tdetritus", "predicted\tdetritus").splitlines()
    net.write_text("\n".join([header, types, *(line for line in lines if rest != "absent" or "validated" in line)]))
    assert "with 1 labelled class" in cli("add", archive("april"), *tiny)
    assert [row.name for row in fac.export().rows] == (
        ["egg<other"] * 5 if rest == "absent" else ["egg<other", "new-1"] * 8
    )
    cli("report")


def test_a_manifest_under_a_new_name_labels_its_photos_where_they_are(cli, tiny):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    photos = sorted(Path(paint_classes("later", ["blue"], seed=1)).rglob("*.png"))
    Path("list.csv").write_text("path,site\n" + "".join(f"{photo},weir\n" for photo in photos))
    cli("add", "list.csv")
    Path("checked.csv").write_text("path,label\n" + "".join(f"{photo},heron\n" for photo in photos[:2]))
    cli("add", "checked.csv")
    assert sizes() == {0: (8, 8), 1: (4, 2)}
    assert {(row.name, row.columns["site"]) for row in fac.export().rows} == {("heron", "weir")}


@pytest.mark.parametrize("seconds_apart", [0, 1])
def test_objects_of_one_size_and_sample_are_no_burst(cli, tiny, seconds_apart):
    cli("add", paint_classes("known", ["red", "green"]), "--no-adapt", *tiny)
    rows = ["path,site,time"]
    for number in range(6):
        paint(f"haul/{number}.png", ["red", "green"][number % 2], 50 + number)
        rows.append(f"haul/{number}.png,haul,2025-04-01T10:00:0{number * seconds_apart}")
    Path("objects.csv").write_text("\n".join(rows))
    predicted = fac.predict("objects.csv").rows
    cli("add", "objects.csv")
    for found in (predicted, fac.export().rows):
        assert [(row.name, row.columns.get("group")) for row in found] == [("red", None), ("green", None)] * 3


def test_a_fixed_cameras_frames_form_bursts_by_a_manifests_times_alone(cli, tiny):
    card("weir", 0, ["red red red", "green green green"] * 2)
    rows = ["path,site,time"]
    for number, path in enumerate(sorted(Path("weir").iterdir())):
        Image.open(path).copy().save(path, quality=95)  # without its EXIF
        rows.append(f"{path},weir,2025-04-01T1{number // 3}:00:0{number % 3}")
    Path("frames.csv").write_text("\n".join(rows))
    cli("add", "frames.csv", "--unlabelled", *tiny)
    groups = [row.columns["group"] for row in fac.export().rows]
    assert [groups.count(group) for group in dict.fromkeys(groups)] == [3] * 4
