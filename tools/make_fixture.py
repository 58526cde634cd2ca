"""Write the fixture of a new format version, once, for tests/store/test_upgrades.py to open in every later one.

python tools/make_fixture.py tests/fixtures/format-N

Its data is synthetic, and its backbone a very small ViT with random weights, which are not kept.
"""

import json
import shutil
import sys
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import fac.backbone.any_torchvision  # before timm

import numpy as np
import timm
from PIL import Image
from safetensors.torch import save_file

import fac
from fac.store.root import Store

RUNS = {
    "paper": {"method": "fac", "k": "true"},
    "proxies": {"method": "proxy-anchor", "k": "true", "settings": {"trainer.width": 8}},
    "revised": {"method": "revisit", "k": "2,auto"},  # too few at first, so that session 2 divides categories
}


def main() -> None:
    (folder := Path(sys.argv[1]).resolve()).mkdir()
    with TemporaryDirectory() as scratch, chdir(scratch):
        _features(random := np.random.default_rng(0))
        _photos(random)
        _without_paths(Store("features"), scratch)
        for name, options in RUNS.items():
            fac.discover(2, space="default", run=name, **options)
        _reviewed()
        fac.discover(space="photos", run="photos", novel_only=True, k=1)
        fac.discover(run="reviewed")
        expected = {"log": list(map(asdict, fac.Review().log()))}
        for name in [*RUNS, "reviewed", "photos"]:
            exported = fac.export("all", run=name, model=f"{name}.fac")
            predicted = fac.predict("photos/1" if name == "photos" else "test.npz", run=name)
            expected[name] = [[_cells(row) for row in table.rows] for table in (exported, predicted)]
        expected["changed"] = _changed()
        Path("expected.json").write_text(json.dumps(expected))
        for store, name in (("features", "store"), ("changed", "changed")):
            shutil.copytree(store, folder / name, ignore=shutil.ignore_patterns(".lock", "index"))
        shutil.copytree("photos/1", folder / "photos", ignore=shutil.ignore_patterns("broken.*"))
        for path in [*Path().glob("*.fac"), "expected.json", "test.npz", "3.npz"]:
            shutil.copy(path, folder)


def _cells(row) -> list:
    return [row.id, row.category, row.name, row.status, round(row.confidence, 4)]


def _features(random: np.random.Generator) -> None:
    centres = random.standard_normal((12, 16))
    for session, classes in {0: range(4), 1: range(3, 8), 2: range(4, 10), 3: [4, 10, 11], "test": range(10)}.items():
        truth = np.repeat(classes, 2 if session == "test" else 10)
        rows = centres[truth] + 0.2 * random.standard_normal((len(truth), 16))
        np.savez(f"{session}.npz", features=rows.astype(np.float32), **{"truth" if session else "labels": truth})
        if session != 3:
            fac.import_features(f"{session}.npz", session)


def _photos(random: np.random.Generator) -> None:
    save_file(timm.create_model("test_vit", num_classes=0, img_size=32).state_dict(), "vit.safetensors")
    for place, colour in {"0/red": (200, 0, 0), "0/green": (0, 200, 0), "1/blue": (0, 0, 200)}.items():
        Path("photos", place).mkdir(parents=True)
        for number in range(3):
            Image.fromarray((colour + random.integers(50, size=(8, 8, 3))).astype(np.uint8)).save(
                f"photos/{place}/{number}.png"
            )
    Path("photos/1/broken.jpg").write_text("not a photo")
    for session in (0, 1):
        fac.extract(
            f"photos/{session}",
            session,
            space="photos",
            backbone="test_vit",
            weights="vit.safetensors",
            image_size=32,
            views=1,
        )


def _without_paths(store: Store, scratch: str) -> None:
    """Paths into the temporary folder become relative."""
    for space in store.spaces():
        space.origin_path.write_text(space.origin_path.read_text().replace(f"{scratch}/", ""))
        for session in space.sessions():
            items = [
                replace(
                    item, path=item.path.removeprefix(f"{scratch}/"), source=item.source.removeprefix(f"{scratch}/")
                )
                for item in session.items()
            ]
            session.write(
                items, [replace(entry, path=entry.path.removeprefix(f"{scratch}/")) for entry in session.skipped()]
            )


def _reviewed() -> None:
    """Every kind of decision: some that a session has learnt from, some since, and one undone."""
    fac.discover(1, space="default", run="reviewed", method="graph")
    review, of_class = fac.Review(), {row.columns["truth"]: row.category for row in fac.export(1).rows}
    heron, egret, third, junk = (of_class[name] for name in "4567")
    review.decide("name", heron, "grey héron")
    for decision in [("merge", egret, heron), ("distinct", third, heron), ("junk", junk), ("confirm", third)]:
        review.decide(*decision)
    fac.discover(2)
    review.decide("split", heron, "egret")
    review.decide("move", value=0, image=(2, "0"))
    review.decide("junk", image=(2, "1"))
    review.decide("name", 8, "a mistake")
    review.undo()


def _changed() -> list:
    """A store with a removed session, ids that were kept, and a colleague's entries, one of them in dispute."""
    for session in range(4):
        fac.import_features(dict(np.load(f"{session}.npz")), session, store="changed")
    fac.discover(store="changed")
    of_class = {row.columns.get("truth"): row.category for row in fac.export("all", store="changed").rows}
    ours, theirs = fac.Review(store="changed"), fac.Review(store=shutil.copytree("changed", "theirs"))
    ours.decide("name", of_class["8"], "gull")
    theirs.decide("name", of_class["8"], "tern")
    theirs.decide("name", of_class["5"], "heron")
    ours.merge("theirs")
    fac.remove(session=1, store="changed")
    return [[_cells(row) for row in fac.export("all", store="changed").rows], [line.state for line in ours.log()]]


if __name__ == "__main__":
    main()
