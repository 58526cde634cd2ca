"""Commands that are killed, interrupted, short of disk or in each other's way lose nothing."""

import errno
import fcntl
import io
import os
import re
import resource
import shutil
import signal
import sys
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from conftest import paint_classes, review_file, save_session, snapshot
from forking import processes

import fac
from fac.cli import main
from fac.store.root import Store

KILLS = int(os.environ.get("FAC_TEST_KILLS", "4"))  # of each command


def run_with_fault(words, fault, pipe):
    """In a child. A fault is a signal at the nth touch of the store or after some seconds, or a limit on files."""
    touches, start = [], time.monotonic()

    def watch(event, arguments):
        if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and "features" in str(arguments[0]):
            touches.append(event)
            if len(touches) == fault.get("touch"):
                os.kill(os.getpid(), fault["signal"])

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has its background jobs ignore it
    sys.addaudithook(watch)
    if "seconds" in fault:
        timer = threading.Timer(fault["seconds"], os.kill, (os.getpid(), fault["signal"]))
        timer.daemon = True
        timer.start()
    if "bytes" in fault:
        resource.setrlimit(resource.RLIMIT_FSIZE, (fault["bytes"], fault["bytes"]))
    if fault.get("lockless"):
        fcntl.flock = refuse_to_lock
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        status = main(words)
    pipe.send(
        {"status": status, "errors": errors.getvalue(), "touches": len(touches), "seconds": time.monotonic() - start}
    )


def refuse_to_lock(*arguments):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))


class Child:
    def __init__(self, words, **fault):
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(target=run_with_fault, args=([*map(str, words)], fault, theirs))
        self._process.start()

    def end(self):
        self._process.join(120)
        return {"status": self._process.exitcode} if self._process.exitcode else self._pipe.recv()


def extraction(cli, tiny):
    paint_classes("photos", ["red", "green", "blue", "cyan"], each=6)
    cli("init", "--root", "photos", "--sessions", 2)

    def result():
        space = Store("features").existing_space(None)
        return space.origin(), [
            (session.items(), session.features(session.items()).round(4).tolist()) for session in space.sessions()
        ]

    return ["extract", *tiny, "--set", "adapt.epochs=2", "--precision", "float32"], result


def discovery(cli, tiny):
    cli("discover", "--session", 0)
    return ["discover"], lambda: (fac.export("all"), fac.predict("test.npz"))


def sweep(cli, tiny):
    Path("sweep.toml").write_text('[grid]\nmethod = "graph"\nseed = [0, 1]\n"head.width" = [0.0, 0.3]')
    return ["sweep", "sweep.toml", "--jobs", 0], lambda: Path("results/sweep/results.md").read_text()


def review(cli, tiny):
    cli("discover")
    cli.decide((6, "name", "heron"))
    words = ["review", "apply", review_file((7, "merge", "heron"), (8, "split"), ("", "junk", "", 2, "s2/3"))]
    return words, lambda: (fac.export("all"), fac.predict("test.npz"), [line.text for line in fac.Review().log()])


def exported():
    return fac.export("all").rows, [line.text for line in fac.Review().log()]


def photo_project(cli, tiny):
    cli("add", paint_classes("disk/known", ["red", "green"]), "--no-adapt", "--precision", "float32", *tiny)
    cli("add", paint_classes("disk/spring", ["blue", "cyan"]), "--precision", "float32")
    cli.decide((2, "name", "jay"), ("", "junk", "", 1, "cyan/0.png"))


def adding(cli, tiny):
    cli("discover")
    return ["add", save_session("s3.npz", [6, 20], seed=5)], exported


def removing(cli, tiny):
    cli("discover")
    cli.decide((6, "name", "heron"), (10, "name", "gull"))
    return ["remove", "--session", 1], exported


def merging(cli, tiny):
    cli("discover", "--session", 1)
    cli.decide((6, "merge", 7))
    theirs = fac.Review(store=shutil.copytree("features", "theirs"))
    cli("discover")
    theirs.decide("name", 8, "heron")
    theirs.undo(1)
    theirs.decide("junk", 9)
    return ["review", "merge", "theirs"], exported


def erasing(cli, tiny):
    photo_project(cli, tiny)

    def result():
        return exported(), [
            path for path, content in snapshot(Path("features")).items() if b"cyan/0" in (content or b"")
        ]

    return ["remove", "disk/spring/cyan/0.png"], result


def relinking(cli, tiny):
    photo_project(cli, tiny)
    shutil.move("disk", "other disk")
    return ["relink", "disk", "other disk"], exported


def reembedding(cli, tiny):
    photo_project(cli, tiny)
    return ["reembed", "--image-size", 48, "--precision", "float32"], lambda: (exported(), len(fac.status().spaces))


WITH_PHOTOS = [extraction, erasing, relinking, reembedding]
REWRITING = [removing, erasing, relinking]  # the others only add files


class Job:
    """A command, the store that it starts from, and what it gives when nothing goes wrong."""

    def __init__(self, words, result, *, only_adds):
        self.folder, self.words, self._result = Path.cwd(), words, result
        Path("features").mkdir(exist_ok=True)
        shutil.copytree("features", "start")
        self._finished = snapshot(Path("features")) if only_adds else {}
        self._finished.pop(Path("features/store.json"), None)  # it lists what is added
        self.unbroken = Child(words).end()
        assert self.unbroken["status"] == 0
        self._expected = result()

    def reset(self):
        shutil.rmtree("features")
        shutil.rmtree("results", ignore_errors=True)
        shutil.copytree("start", "features")

    def check(self):
        assert main(["status"]) == 0
        now = snapshot(Path("features"))
        kept = (path for path in self._finished if path.parent.name not in ("runs", "index"))
        assert all(now[path] == self._finished[path] for path in kept)
        if fac.status().spaces:
            assert all(re.search("still being extracted|interrupted", fault.problem) for fault in fac.verify().faults)
        assert main([*map(str, self.words)]) == 0
        assert self._result() == self._expected
        assert not fac.verify().faults


@pytest.fixture(scope="module")
def jobs():
    """Each is prepared once, for all kinds of fault."""
    return {}


@pytest.fixture(params=[*WITH_PHOTOS, discovery, sweep, review, adding, removing, merging])
def job(request, cli, tiny, monkeypatch, jobs):
    prepare = request.param
    if prepare not in jobs:
        if prepare not in WITH_PHOTOS:
            request.getfixturevalue("imported")
        jobs[prepare] = Job(*prepare(cli, tiny), only_adds=prepare not in REWRITING)
    monkeypatch.chdir(jobs[prepare].folder)
    jobs[prepare].reset()
    return jobs[prepare]


def test_a_kill_at_any_point(job):
    assert KILLS > 0
    random, survived = np.random.default_rng(0), 0
    while survived < KILLS:
        when = {"seconds": random.uniform(0, job.unbroken["seconds"])}
        if survived % 3:
            when = {"touch": random.integers(job.unbroken["touches"]) + 1}
        if status := Child(job.words, signal=signal.SIGKILL, **when).end()["status"]:
            assert status == -signal.SIGKILL
            survived += 1
            job.check()
        job.reset()


@pytest.mark.parametrize("job", [extraction, discovery, sweep, review, removing, erasing], indirect=True)
def test_ctrl_c(job):
    for share in (0.3, 0.8):
        ended = Child(job.words, signal=signal.SIGINT, touch=round(share * job.unbroken["touches"])).end()
        assert ended["status"] == 130
        assert ended["errors"].strip().startswith("Interrupted.")
        job.check()
        job.reset()


def test_a_disk_that_takes_no_more(job):
    failures = 0
    for room in (20, 400, 15_000):
        if (ended := Child(job.words, bytes=room).end())["status"]:
            failures += 1
            assert (ended["status"], ended["errors"].count("\n")) == (1, 1)
            assert "too large" in ended["errors"]
            assert not list(Path("features").rglob("*.partial"))
        job.check()
        job.reset()
    assert failures


@pytest.mark.parametrize(
    ("job", "lockless"),
    [(extraction, False), (extraction, True), (discovery, False), (sweep, False), (review, True), (adding, False)],
    indirect=["job"],
)
def test_two_at_once(job, lockless):
    ends = [child.end() for child in [Child(job.words, lockless=lockless), Child(job.words, lockless=lockless)]]
    assert any(ended["status"] == 0 for ended in ends)
    assert all(ended["status"] == 0 or "another fac command" in ended["errors"] for ended in ends)
    job.check()


def test_without_locks_a_marker_keeps_writers_apart_and_outlasts_no_kill(imported, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", refuse_to_lock)
    with Store("features").writing():
        assert ".writing" in Child(["discover"], lockless=True).end()["errors"]
    touches = Child(["discover"], lockless=True).end()["touches"]
    Child(["discover", "--seed", 1], lockless=True, signal=signal.SIGKILL, touch=touches // 2).end()
    assert Path("features/.writing").exists()
    imported("discover", "--seed", 1)
