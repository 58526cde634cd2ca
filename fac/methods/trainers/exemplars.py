"""Earlier images that a trainer runs again. Its state lists their hashes, as (categories, exemplars, bytes)."""

import numpy as np

from fac.compute.vectors import l2_normalise
from fac.core.types import State
from fac.methods.inputs.images import Network


def look_up_hashes(network: Network, numbers: np.ndarray) -> np.ndarray:
    """Look up the (..., bytes) hashes of the images with these (...) numbers."""
    joined = np.frombuffer(bytes.fromhex("".join(network.hashes)), np.uint8)
    return joined.reshape(len(network.hashes), -1)[numbers]


def recall(network: Network, hashes: np.ndarray) -> Network:
    """Bind the network to the images with these (..., bytes) hashes, which it numbers row by row."""
    return network.recall([content.tobytes().hex() for content in hashes.reshape(-1, hashes.shape[-1])])


def add_exemplars(state: State, network: Network, numbers: np.ndarray) -> State:
    """Add the images with these (new categories, exemplars) numbers to the ``exemplars``, and renew the ``prototypes``.

    A prototype is the mean of a category's exemplars as the network sees them now, since training moves them.
    """
    hashes = look_up_hashes(network, numbers)
    hashes = np.vstack([state.get("exemplars", hashes[:0]), hashes])
    features = embed_exemplars(recall(network, hashes), len(hashes))
    return {"exemplars": hashes, "prototypes": l2_normalise(features.mean(1))}


def embed_exemplars(exemplars: Network, categories: int) -> np.ndarray:
    """Compute the (categories, exemplars, d) features, of length 1, of a network that `recall` gave."""
    features = l2_normalise(exemplars.features(0, np.arange(len(exemplars.hashes))))
    return features.reshape(categories, -1, features.shape[1])
