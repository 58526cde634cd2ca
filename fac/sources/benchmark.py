"""Cutting a labelled folder into Freeze and Cluster's protocol: disjoint sessions and a joint test set."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from fac.core.digests import random_stream
from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey
from fac.sources.folders import list_folder

_SPLIT_FOLDERS = frozenset({"train", "val", "valid", "validation", TEST})


def cut_folder(root: Path, *, sessions: int, test_fraction: float, seed: int) -> dict[SessionKey, list[Item]]:
    """Shuffle the classes into equal sessions. Only session 0 keeps labels; every item has its truth.

    A folder with its own ``train`` and ``test`` (or ``val``) keeps that split. Otherwise
    ``test_fraction`` of each class is held out, leaving at least one image to learn from.
    """
    if sessions < 1:
        raise FacError(f"a benchmark cannot have {sessions} sessions; give 1 or more")
    if not 0 <= test_fraction < 1:
        raise FacError(f"the test fraction cannot be {test_fraction}; give a number from 0 to below 1")
    items, skipped = list_folder(root)
    if skipped:
        raise FacError(f"cannot open {skipped[0].path}: {skipped[0].reason}; make it readable or move it away")
    train, test = _given_split(items) or _drawn_split(items, test_fraction, seed)
    classes = sorted({item.truth for item in train})
    if len(classes) <= sessions:
        raise FacError(
            f"{root} has {counted(len(classes), 'class folder')}, too few for {counted(sessions, 'session')} "
            "with 2 classes in the first; add classes or lower --sessions"
        )
    groups = np.array_split(random_stream(seed, "class order").permutation(len(classes)), sessions)
    session_of = {classes[position]: session for session, group in enumerate(groups) for position in group}
    cut: dict[SessionKey, list[Item]] = {session: [] for session in range(sessions)}
    for item in train:
        session = session_of[item.truth]
        cut[session].append(replace(item, label="" if session else item.truth))
    if test:
        cut[TEST] = [replace(item, label="") for item in test]
    return cut


def _given_split(items: list[Item]) -> tuple[list[Item], list[Item]] | None:
    tops = {item.label.lower() for item in items if item.label}
    if "train" not in tops or not tops <= _SPLIT_FOLDERS:
        return None
    parts = defaultdict(list)
    for item in items:
        if item.id.count("/") >= 2:
            parts[item.label.lower()].append(replace(item, truth=item.id.split("/")[1]))
    return parts["train"], next((parts[name] for name in (TEST, "val", "valid", "validation") if parts[name]), [])


def _drawn_split(items: list[Item], test_fraction: float, seed: int) -> tuple[list[Item], list[Item]]:
    by_class = defaultdict(list)
    for item in items:
        if item.label:
            by_class[item.label].append(replace(item, truth=item.label))
    train: list[Item] = []
    test: list[Item] = []
    for name, own in by_class.items():
        held_out = min(round(test_fraction * len(own)), len(own) - 1)
        for item, rank in zip(own, random_stream(seed, "test split", name).permutation(len(own)), strict=True):
            (test if rank < held_out else train).append(item)
    return train, test
