"""Painted cameras: each has its own scene and a clock in its banner, and a small patch of colour is the animal."""

from datetime import timedelta
from pathlib import Path

import numpy as np
from conftest import COLOURS
from field import START, stamp
from PIL import Image, ImageDraw

WIDTH, HEIGHT, SIZE = 320, 180, 48  # of a frame, and of an animal


def frame(scene, subject, place, random, *, light=1.0, banner=0):
    """``place`` is the animal's left and top, in pixels."""
    ground = np.random.default_rng(scene).integers(130, 230, (HEIGHT // 6, WIDTH // 5, 1)).repeat(6, 0).repeat(5, 1)
    pixels = ground.repeat(3, 2).astype(float)
    if subject != "empty":
        pixels[place[1] : place[1] + SIZE, place[0] : place[0] + SIZE] = 0.6 * np.array(COLOURS[subject])
    pixels = pixels * light * random.uniform(0.95, 1.05) + random.normal(0, 2, pixels.shape)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if banner:
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, HEIGHT - banner, WIDTH, HEIGHT), fill="black")
        draw.text((5, HEIGHT - banner), f"WEIR 21 C   {random.integers(1e6)}", fill="white", font_size=banner - 4)
    return image


def card(folder, scene, bursts, *, day=0, labelled=False, empty="empty", still=False, **options):
    """A burst an hour, each as "red red empty". A frame's name says what it shows, and where."""
    random = np.random.default_rng([scene, day])
    for hour, burst in enumerate(bursts):
        place = random.integers((0, 10), (WIDTH - SIZE, HEIGHT - SIZE - 25))
        for second, subject in enumerate(burst.split()):
            place[0] = (place[0] + (0 if still else 70)) % (WIDTH - SIZE)
            name = f"{day}-{hour:02}{second}-{subject}-{place[0]}-{place[1]}.jpg"
            path = Path(folder, subject.replace("empty", empty) if labelled else "", name)
            time = START + timedelta(day, hours=hour, seconds=second)
            stamp(path, frame(scene, subject, place, random, **options), time)


def shown(row):
    return Path(row.id).name.split("-")[2]


def is_boxed(image_id, box):
    """Whether the box's edges are within a quarter of an animal of the true ones."""
    left, top = map(int, Path(image_id).stem.split("-")[3:])
    found = np.array(box.split(","), float).reshape(2, 2).cumsum(0) * (WIDTH, HEIGHT)
    return np.abs(found - [[left, top], [left + SIZE, top + SIZE]]).max() < SIZE / 4
