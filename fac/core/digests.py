"""Hashes of content, and random streams keyed by them. Stores hold these hashes, so none may change."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np

from fac.core.types import Item


def digest(*values: object) -> str:
    """Hash values that JSON can hold, by SHA-256."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def array_digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def labels_digest(items: Iterable[Item]) -> str:
    return digest(sorted((item.hash, item.label) for item in items))


def random_stream(seed: int, *purpose: object) -> np.random.Generator:
    """Make a generator that depends on the seed and its purpose alone, not on what was drawn before."""
    return np.random.default_rng(int(digest(seed, *purpose), 16))
