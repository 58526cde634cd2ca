import hashlib
import json

import numpy as np


def digest(*values: object) -> str:
    """SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def array_digest(*arrays: np.ndarray) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def random_stream(seed: int, *purpose: object) -> np.random.Generator:
    """A generator that depends on the seed and its purpose alone, not on what was drawn before."""
    return np.random.default_rng(int(digest(seed, *purpose), 16))
