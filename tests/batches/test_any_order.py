"""Whatever is done to a collection, in whatever order, all that people have said of its images holds."""

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from conftest import COLOURS, paint

import fac


class Project:
    """It keeps its own account of each entry of the log, in terms of files' names and of tokens for the classes."""

    def __init__(self, tiny, seed):
        self.random, self.serial, self.disk, self.size = np.random.default_rng(seed), count(), Path("disk"), 32
        self.said, self.tokens = {}, {}
        for colour in ("red", "green"):
            self.shoot(self.disk / "known" / colour, [colour] * 5)
        fac.add(self.disk / "known", backbone="test_vit", weights=tiny[3], image_size=32, adapt=False)
        self.add()

    def shoot(self, folder, colours):
        for colour in colours:
            paint(folder / f"{(number := next(self.serial))}.png", colour, number)
        return folder

    def pick(self, choices):
        choices = list(choices)
        return choices[self.random.integers(len(choices))]

    def card(self):
        colours = self.random.choice(list(COLOURS), 3, replace=False).repeat(4)
        return self.shoot(self.disk / f"card-{next(self.serial)}", colours)

    def rows(self):
        return {Path(row.path).name: row for row in fac.export("all").rows}

    def later_sessions(self):
        return sorted({int(row.columns["session"]) for row in self.rows().values()} - {0})

    def expected(self):
        """The name of each image that has one from a person, the images that are junk, and the names in use."""
        names, joined, held, judged, junk = {}, {}, {}, set(), set()

        def root(token):
            return root(joined[token]) if token in joined else token

        for action, token, name, images in self.said.values():
            if action == "name":
                names[root(token)] = name
                held |= {image: token for image in images if image not in judged}
            elif action == "merge" and root(token) != root(images):
                names[root(images)] = names.get(root(images)) or names.get(root(token)) or name
                joined[root(token)] = root(images)
            elif action == "move":
                if root(token) not in names:  # its naming has been undone, but the image is still of that name
                    token = token, name
                    names.setdefault(token, name)
                held[images], judged, junk = token, judged | {images}, junk - {images}
            elif action == "junk":
                junk.add(images)
        self.tokens = {name: token for token, name in names.items() if token not in joined}
        return {image: names.get(root(token)) for image, token in held.items()}, judged, junk

    def check(self):
        rows, (names, judged, junk) = self.rows(), self.expected()
        present = [image for image in names if image in rows and names[image]]
        assert {image: rows[image].name for image in present} == {image: names[image] for image in present}
        assert {image for image, row in rows.items() if row.status == "reviewed"} <= judged
        assert {rows[image].status for image in junk & rows.keys()} <= {"junk"}
        assert {row.name for row in rows.values() if row.name.startswith("bird")} <= self.tokens.keys()
        return len(present)

    def decide(self, statement, *words, store="features", **image):
        if entry := fac.Review(store=store).decide(*words, **image).entry:
            self.said[entry] = statement

    def named(self):
        return sorted({row.name for row in self.rows().values()} & self.tokens.keys())

    def image(self):
        name, row = self.pick(each for each in self.rows().items() if each[1].columns["session"] != "0")
        return name, (int(row.columns["session"]), row.id)

    # What people say.

    def name(self, store="features"):
        rows, name = self.rows(), f"bird {next(self.serial)}"
        if unnamed := sorted({row.category for row in rows.values() if row.name.startswith("new-")}):
            category = self.pick(unnamed)
            images = [image for image, row in rows.items() if row.category == category]
            self.decide(("name", name, name, images), "name", category, name, store=store)

    def rename(self):
        if named := self.named():
            old, name = self.pick(named), f"bird {next(self.serial)}"
            self.decide(("name", self.tokens[old], name, []), "name", old, name)

    def merge(self):
        if len(named := self.named()) > 1:
            first, second = self.random.choice(named, 2, replace=False).tolist()
            self.decide(("merge", self.tokens[first], second, self.tokens[second]), "merge", first, second)

    def move(self):
        name, (file, image) = self.pick([*self.named(), f"bird {next(self.serial)}"]), self.image()
        self.decide(("move", self.tokens.get(name, (name, name)), name, file), "move", None, name, image=image)

    def junk(self):
        file, image = self.image()
        self.decide(("junk", None, "", file), "junk", image=image)

    def undo(self):
        if self.said:
            fac.Review().undo(entry := self.pick(self.said))
            del self.said[entry]

    def colleague(self):
        shutil.rmtree("copy", ignore_errors=True)
        self.name(shutil.copytree("features", "copy"))
        fac.Review().merge("copy")

    # What happens to the collection.

    def add(self):
        fac.add(self.card())

    def more_photos(self):
        fac.extract(self.card(), self.pick(self.later_sessions()))
        fac.discover()

    def correct_a_label(self):
        source, target = self.random.permutation(["red", "green"])
        if len(photos := sorted((self.disk / "known" / source).iterdir())) > 3:
            shutil.move(photos[0], self.disk / "known" / target)
            fac.add(self.disk / "known")

    def other_run(self):
        fac.discover(seed=next(self.serial), method=self.pick(["revisit", "graph"]))

    def remove_a_batch(self):
        if len(sessions := self.later_sessions()) > 1:
            fac.remove(session=self.pick(sessions))

    def erase(self):
        fac.remove(self.rows()[self.image()[0]].path)

    def relink(self):
        old, self.disk = self.disk, self.disk.rename(f"disk-{next(self.serial)}")
        fac.relink(old, self.disk)

    def reembed(self):
        self.size = 80 - self.size
        fac.reembed(image_size=self.size)


SAYING = ["name", "name", "name", "rename", "merge", "move", "move", "junk", "undo", "undo", "colleague"]
CHANGING = ["add", "add", "more_photos", "correct_a_label", "other_run", "remove_a_batch", "erase", "relink", "reembed"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAC_TEST_ORDERS", "3"))))
def test_every_verdict_holds_after_every_operation(cli, tiny, seed):
    project, checked = Project(tiny, seed), 0
    for operation in ["name", *project.random.permutation(SAYING + CHANGING)]:
        getattr(project, operation)()
        checked += project.check()
    assert checked > 10
    assert not fac.verify().faults
