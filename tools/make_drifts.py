"""Features of photos whose look changes, for the drifting streams of `streams.py`.

    python tools/make_drifts.py PHOTOS SCENES FOLDER

PHOTOS has a sub-folder for each class, and SCENES one for each fixed camera. It writes two files to FOLDER:

    looks.npz   80 classes at 112 px, as they are and, under ``look.NAME``, in each of `LOOKS`
    scenes.npz  a simulated camera trap at 224 px: 12 classes pasted into the cameras' scenes, through four seasons
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import fac

Look = Callable[[Image.Image], Image.Image]

LOOKS: dict[str, Look] = {
    "fog": lambda photo: Image.blend(photo.filter(ImageFilter.GaussianBlur(2.5)), _filled(photo, "silver"), 0.6),
    "infrared": lambda photo: Image.blend(_grey(photo), Image.effect_noise(photo.size, 90).convert("RGB"), 0.3),
    "mesh": lambda photo: _behind_mesh(photo),
}
SEASONS: list[Look] = [
    lambda scene: scene,
    lambda scene: Image.blend(scene, ImageOps.colorize(scene.convert("L"), "black", "lime"), 0.4),
    lambda scene: ImageOps.colorize(scene.convert("L"), "maroon", "gold").rotate(4).crop((16, 16, 240, 240)),
    lambda scene: ImageOps.colorize(scene.convert("L"), "gray", "white", whitepoint=110),
]
_SIDE = 256
_BURSTS_A_SEASON, _FRAMES_A_BURST = 130, 3


def _filled(photo: Image.Image, colour: str) -> Image.Image:
    return Image.new("RGB", photo.size, colour)


def _grey(photo: Image.Image) -> Image.Image:
    return photo.convert("L").convert("RGB")


def _behind_mesh(photo: Image.Image) -> Image.Image:
    pixels = np.array(photo)
    for offset in range(4):
        pixels[offset::40] = pixels[:, offset::40] = 40
    return Image.fromarray(pixels)


def _opened(path: Path) -> Image.Image:
    with Image.open(path) as photo:
        return photo.convert("RGB").resize((_SIDE, _SIDE))


def _photos_by_folder(folder: Path) -> list[list[Path]]:
    listed = [_jpegs(sub) for sub in sorted(folder.iterdir())]
    return [paths for paths in listed if paths]


def _jpegs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".jpg")


def embed(photos: Iterable[Image.Image], size: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        (work / "photos").mkdir()
        for number, photo in enumerate(photos):
            photo.save(work / "photos" / f"{number:06}.png", compress_level=1)
        fac.extract(work / "photos", 0, store=work / "store", image_size=size, adapt=False, classes="ignore")
        fac.discover(store=work / "store")
        table = fac.export(0, features=work / "features.npy", store=work / "store")
        return np.load(work / "features.npy")[np.argsort([row.id for row in table.rows])].astype(np.float16)


def looks(classes: list[list[Path]], random: np.random.Generator) -> dict[str, np.ndarray]:
    chosen = [classes[number] for number in random.permutation(len(classes))[:80]]
    paths = [path for of_class in chosen for path in of_class]
    return {
        "features": embed(map(_opened, paths), 112),
        "classes": np.repeat(np.arange(len(chosen)), [len(of_class) for of_class in chosen]),
        "train": np.concatenate([np.arange(len(of_class)) % 4 != 3 for of_class in chosen]),
        "class_order": np.arange(len(chosen)),
        "sessions": np.array(4),
        **{f"look.{name}": embed(map(look, map(_opened, paths)), 112) for name, look in LOOKS.items()},
    }


def scenes(classes: list[list[Path]], cameras: list[list[Path]], random: np.random.Generator) -> dict[str, np.ndarray]:
    """Class 0 is the empty scene. Six species are there from the start, and each later season brings two more.

    The last camera is put up in the third season.
    """
    species = [classes[number] for number in random.permutation(len(classes))[:12]]
    # The median of a camera's frames has no animal in it.
    backgrounds = [np.median([np.array(_opened(path)) for path in frames], 0).astype(np.uint8) for frames in cameras]
    records: list[tuple[int, int, int, int]] = []

    def frames() -> Iterator[Image.Image]:
        for burst in range(len(SEASONS) * _BURSTS_A_SEASON):
            season = burst // _BURSTS_A_SEASON
            site = int(random.integers(len(cameras) - (season < 2)))
            kind = 0 if random.random() < 0.25 else int(random.integers(1, 7 + 2 * season))
            scene = SEASONS[season](Image.fromarray(backgrounds[site])).resize((_SIDE, _SIDE))
            subject = _opened(species[kind - 1][random.integers(len(species[kind - 1]))])
            side, is_night, light = int(random.uniform(60, 150)), random.random() < 0.3, random.uniform(0.7, 1.3)
            mask = Image.new("L", (side, side))
            ImageDraw.Draw(mask).ellipse((4, 4, side - 4, side - 4), 255)
            corner = random.integers(_SIDE - side, size=2)
            for _ in range(_FRAMES_A_BURST):
                frame = scene.copy()
                if kind:
                    corner = corner + random.integers(-12, 13, 2)
                    frame.paste(subject.resize(mask.size), corner.tolist(), mask.filter(ImageFilter.GaussianBlur(3)))
                frame = ImageEnhance.Brightness(_grey(frame) if is_night else frame).enhance(light)
                records.append((kind, season, burst, site))
                yield Image.fromarray((frame + random.normal(0, 4, (_SIDE, _SIDE, 3))).clip(0, 255).astype(np.uint8))

    features = embed(frames(), 224)
    kinds, seasons, bursts, sites = np.array(records).T
    columns = {"classes": kinds, "deployment": seasons, "groups": bursts, "sites": sites, "train": bursts % 5 != 4}
    return {"features": features, **columns}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("photos", "scenes", "folder"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    classes, cameras = _photos_by_folder(arguments.photos), _photos_by_folder(arguments.scenes)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    np.savez(arguments.folder / "scenes.npz", **scenes(classes, cameras, np.random.default_rng(0)))
    np.savez(arguments.folder / "looks.npz", **looks(classes, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
