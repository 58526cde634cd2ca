"""Earlier images that a trainer runs again. Its state lists their hashes, as (categories, exemplars, bytes)."""

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.core.types import State
from fac.methods.inputs.images import Network


def hashes_of(network: Network, numbers: np.ndarray) -> np.ndarray:
    """(..., bytes) for the images with these (...) numbers."""
    joined = np.frombuffer(bytes.fromhex("".join(network.hashes)), np.uint8)
    return joined.reshape(len(network.hashes), -1)[numbers]


def recall(network: Network, hashes: np.ndarray) -> Network:
    """The network on the images with these (..., bytes) hashes, which it numbers row by row."""
    return network.recall([content.tobytes().hex() for content in hashes.reshape(-1, hashes.shape[-1])])


def with_exemplars(state: State, network: Network, numbers: np.ndarray) -> State:
    """The state's ``exemplars`` and those with these (new categories, exemplars) numbers, and their ``prototypes``.

    A prototype is the mean of a category's exemplars as the network sees them now, since training moves them.
    """
    hashes = hashes_of(network, numbers)
    hashes = np.vstack([state.get("exemplars", hashes[:0]), hashes])
    return {"exemplars": hashes, "prototypes": l2_normalise(embedded(recall(network, hashes), len(hashes)).mean(1))}


def embedded(exemplars: Network, categories: int) -> np.ndarray:
    """(categories, exemplars, d), of length 1, from a network that `recall` gave."""
    features = l2_normalise(exemplars.features(0, np.arange(len(exemplars.hashes))))
    return features.reshape(categories, -1, features.shape[1])
