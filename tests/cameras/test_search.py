"""Finding the animal from pixels alone."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import HEIGHT, SIZE, WIDTH, card, frame, is_boxed, shown
from sklearn.datasets import load_digits

from fac.cameras.detection import are_of_fixed_cameras
from fac.cameras.search import find_subjects
from fac.core.progress import silent
from fac.core.subjects import SURELY_EMPTY, WHOLE_FRAME
from fac.sources.bursts import group_bursts
from fac.sources.hashing import hash_files
from fac.sources.listing import SourceOptions, list_all_photos


def listed(folder):
    return group_bursts(hash_files(list_all_photos(folder, SourceOptions())[0], [], silent)[0], fixed_camera=True)


def searched(folder, backgrounds=None):
    return find_subjects(listed(folder), backgrounds or {}, silent)


def assert_all_found(items):
    for item in items:
        assert (item.p_animal > 0.5) == (shown(item) != "empty"), item
        assert shown(item) == "empty" or is_boxed(item.id, item.subject), item


@pytest.mark.parametrize("options", [{}, {"light": 0.15}, {"banner": 22}], ids=["day", "night", "banner"])
def test_one_burst_is_enough(tmp_path, options):
    card(tmp_path, 0, ["red red red empty empty"], **options)
    assert_all_found(searched(tmp_path).items)


def test_single_frames_are_held_against_their_site_by_day_and_by_night(tmp_path):
    card(tmp_path, 0, ["red", "empty", "green"] * 3, banner=22)
    card(tmp_path, 0, ["red", "empty", "green"] * 3, day=1, light=0.2, banner=22)
    assert_all_found(searched(tmp_path).items)


def test_an_animal_that_stands_still_is_seen_against_the_background_that_was_kept(tmp_path):
    card(tmp_path / "april", 0, ["red red empty empty"] * 4)
    card(tmp_path / "may", 0, ["red red red"], day=30, still=True)
    assert_all_found(searched(tmp_path / "may", searched(tmp_path / "april").backgrounds).items)
    assert all(item.p_animal > SURELY_EMPTY for item in searched(tmp_path / "may").items)


def test_a_background_shows_nobody(tmp_path):
    card(tmp_path, 0, ["black black black"] * 5)
    (scenes,) = searched(tmp_path).backgrounds.values()
    assert len(scenes)
    assert (scenes < 50).mean((1, 2)).max() < SIZE**2 / (WIDTH * HEIGHT) / 3


def test_a_person_who_sits_in_one_place_is_not_kept_as_a_background(tmp_path):
    for day in range(4):
        card(tmp_path, 0, ["black black"], still=True)
        for path in sorted(tmp_path.glob("0-*")):
            path.with_name(f"{day + 1}{path.name[1:]}").write_bytes(path.read_bytes() + bytes(day))
            path.unlink()
    people = [replace(item, label="rock", group=item.id[0]) for item in listed(tmp_path)]
    assert [len(scenes) for scenes in find_subjects(people, {}, silent).backgrounds.values()] == [4]
    people = [replace(item, label="human") for item in people]
    assert [len(scenes) for scenes in find_subjects(people, {}, silent).backgrounds.values()] == [0]


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (1, 1)], ids=["spotted", "plain"])
def test_an_animal_that_fills_the_frame_is_not_taken_for_noise(tmp_path, size):
    random = np.random.default_rng(0)
    card(tmp_path, 0, ["empty empty empty"])
    path = min(tmp_path.iterdir())
    frame(1, "empty", None, random).resize(size).resize((WIDTH, HEIGHT)).save(path, exif=Image.open(path).getexif())
    assert [item.p_animal > 0.5 for item in searched(tmp_path).items] == [True, False, False]


def test_a_frame_with_nothing_to_be_compared_with_is_taken_whole(tmp_path):
    card(tmp_path, 0, ["red"])
    (item,) = searched(tmp_path).items
    assert (item.subject, item.p_animal) == (WHOLE_FRAME, None)


def test_the_frames_of_a_clip_are_a_burst(tmp_path):
    import av

    random = np.random.default_rng(0)
    with av.open(str(tmp_path / "clip.mp4"), "w") as clip:
        stream = clip.add_stream("mpeg4", 10, width=320, height=180, bit_rate=4_000_000)
        for number in range(16):
            image = frame(0, "red" if number < 8 else "empty", (20 * number, 60), random)
            clip.mux(stream.encode(av.VideoFrame.from_image(image)))
        clip.mux(stream.encode())
    assert [item.p_animal > 0.5 for item in searched(tmp_path).items] == [True, True, False, False]


def test_many_cameras_with_one_short_burst_each_are_recognised(tmp_path):
    for scene in range(30):
        card(tmp_path, scene, ["red red"], day=scene)
    assert are_of_fixed_cameras(listed(tmp_path))


def digit(number):
    return Image.fromarray((255 - 15 * load_digits().images[number]).astype(np.uint8)).resize((96, 96), Image.BICUBIC)


def specimen(number):
    image = Image.new("L", (200, 150), "white")
    image.paste(frame(number, "empty", None, np.random.default_rng(0)).resize((60, 40)), (70, 50))
    return image


def striped(number):
    is_dark = (np.arange(150) + number % 3) % 30 < 8 + number % 4
    return Image.fromarray(np.where(is_dark, 40 + 3 * number, 200).astype(np.uint8)[:, None].repeat(200, 1))


def hand_held(number):
    return frame(number, "red", (100, 60), np.random.default_rng(number), banner=22)


def copied(number):
    return frame(number // 3, "red", (100, 60), np.random.default_rng(number))


@pytest.mark.parametrize("photo", [digit, specimen, striped, hand_held, copied])
def test_other_photos_are_not(tmp_path, photo):
    for number in range(24):
        photo(number).save(tmp_path / f"{number:02}.png")
    assert not are_of_fixed_cameras(listed(tmp_path))
