"""Traces the code that `predict` runs into one ONNX file, and checks the graph against that code. Imports torch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from fac.backbone.encoder import Encoder
from fac.compute.arrays import Array, Backend
from fac.core.errors import FacError
from fac.core.extras import require
from fac.core.types import State
from fac.core.version import __version__
from fac.exchange.predictor import Predictor
from fac.extraction.encoders import reopen_encoder
from fac.learner.classification import confidence_factor, confidence_threshold, embed_features, predict_probabilities
from fac.methods.user_parts.trainer import UserTrainer

# The parts that a row passes through, whose own code takes tensors and so can be traced.
TRACEABLE = {
    "trainer": ("none", "proxy", "slca", "lwf", "frost", "dual-ranking", "grow-and-merge", "happy", "metagcd", "pca"),
    "memory": ("gaussian",),
    "head": ("mixture", "lenient-subspace", "subspace", "linear", "ncm", "cosine", "trained", "fecam", "ranpac"),
}
_OUTPUT_NAMES = ["category", "confidence", "unfamiliar", "probabilities"]
_OPSET = 18  # the oldest that torch writes without converting
_MOST_BYTES = 2**31 - 1  # of a protocol buffer
_TORCH = Backend("cpu")
_TOLERANCE = 0.01  # of a probability; a round number well above what rounding moves one by

_OUTPUTS = (
    "category is one of the metadata's ids, and the columns of probabilities are in the order of its ids and names."
)
_OF_FEATURES = "The input is rows of the features that were imported."
_OF_PHOTOS = (
    "The input is upright RGB squares of the recipe's image_size, "
    "resized by Pillow's filter of the name interpolation. "
    "Where its fit is crop, each is the central square whose side is crop times the photo's shorter side; "
    "the crop_mode squash first stretches the photo to a square, and border first pads it to one with the mean. "
    "Where it is pad, each is the whole photo, centred between bars of its mean colour. "
    "Where it is auto, a photo whose longer side is over 1.1 times its shorter is padded so, and any other cropped. "
    "The recipe's mean and std are applied within the graph."
)


def to_onnx(predictor: Predictor) -> bytes:
    """Return the content of the file."""
    _check_traceable(predictor)
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require(module, "onnx", "writing ONNX")
    model, recipe = _trace(predictor), predictor.portable_origin.recipe
    model.producer_name, model.producer_version = "fac", __version__
    model.doc_string = f"{_OF_PHOTOS if recipe else _OF_FEATURES} {_OUTPUTS}"
    facts = {
        "ids": predictor.model.ids,
        "names": predictor.model.names,
        "junk": [int(category) for category in predictor.junk],
        "confident_from": confidence_threshold(predictor.method.head),
        "recipe": recipe,
        "run": predictor.run,
        "method": predictor.method.name,
    }
    for key, value in facts.items():
        model.metadata_props.add(key=key, value=msgspec.json.encode(value).decode())
    return model.SerializeToString()


def _refusal(predictor: Predictor, reason: str) -> FacError:
    advice = "export it for fac predict, as in --model model.fac"
    return FacError(f"the run {predictor.run} cannot be written as ONNX ({reason}); {advice}")


def _check_traceable(predictor: Predictor) -> None:
    if predictor.backgrounds:
        raise _refusal(predictor, "it compares each photo with its fixed camera's background")
    if any(name.startswith("prompts.") for name in predictor.model.backbone):
        raise _refusal(predictor, "it has learnt prompts for its backbone")
    for role, names in TRACEABLE.items():
        part = getattr(predictor.method, role)
        if isinstance(part, UserTrainer) and not part.transforms:  # no row passes through its code
            continue
        if (name := predictor.method.settings[role]) not in names:
            raise _refusal(predictor, f"it has the {role} {name!r}")


class _Classifier(nn.Module):
    """Maps squares of pixels or, without an encoder, features to the outputs."""

    def __init__(self, predictor: Predictor, encoder: Encoder | None) -> None:
        super().__init__()
        model = predictor.model.on(_TORCH)
        assert model.gaussians is not None
        self.backbone = encoder.network.model if encoder else None  # so that its weights are traced by name
        self._features = encoder.from_pixels(encoder.network.model) if encoder else None
        self._method = predictor.method
        self._model = replace(model, trainer=_tensors(model.trainer))
        self._classifier = predictor.method.head.classifier(_tensors(model.head), model.gaussians)
        self._trust = float(confidence_factor(model))

    def forward(self, inputs: Tensor) -> tuple[Array, ...]:
        features: Array = self._features(inputs) if self._features else inputs
        prediction = self._classifier(embed_features(self._method, self._model, features), None)
        probabilities = prediction.probabilities
        best = probabilities.argmax(1)
        confidence = self._trust * (probabilities * torch.as_tensor(prediction.purity)).gather(1, best[:, None])[:, 0]
        return torch.tensor(self._model.ids)[best], confidence, prediction.is_unfamiliar, probabilities


def _trace(predictor: Predictor) -> Any:
    """Return the `onnx.ModelProto`, once onnxruntime has given the same answers with it as fac does."""
    import onnxruntime

    encoder = _open_encoder(predictor)
    random = np.random.default_rng(0)
    inputs: np.ndarray
    if encoder:
        size = encoder.recipe.image_size
        name, inputs = "pixels", random.integers(256, size=(3, size, size, 3), dtype=np.uint8)
        features = encoder.run(inputs, encoder.tail)
    else:
        features = random.standard_normal((3, predictor.origin.width), np.float32)
        name, inputs = "features", features
    # The check has another batch size than the example, to show that any will do.
    model = _export(predictor, encoder, name, torch.from_numpy(inputs[:2]))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        (found,) = session.run(["probabilities"], {name: inputs})
    except Exception as error:  # its errors have no base of their own
        raise _refusal(predictor, f"onnxruntime cannot run it: {_cause(error)}") from error
    if not np.allclose(found, predict_probabilities(predictor.method, predictor.model, features), atol=_TOLERANCE):
        raise _refusal(predictor, "its graph gives other answers than fac does")
    return model


def _open_encoder(predictor: Predictor) -> Encoder | None:
    if (recipe := predictor.origin.recipe) is None:
        return None
    recipe = replace(recipe, precision="float")  # the graph holds the backbone that int8 stands in for
    try:
        return reopen_encoder(recipe, predictor.adapter, predictor.model.backbone, None, "cpu", "float32")
    except FacError as error:
        if "--weights" not in str(error):
            raise
        raise FacError(f"{error} (give --weights to fac discover, which remembers it for export)") from error


def _export(predictor: Predictor, encoder: Encoder | None, name: str, example: Tensor) -> Any:
    classifier = _Classifier(predictor, encoder).eval()
    if sum(parameter.nbytes for parameter in classifier.parameters()) > _MOST_BYTES:
        raise _refusal(predictor, "its backbone is larger than the 2 GB that one file holds")
    with torch.no_grad(), _quietly():
        classifier(example)  # what a head works out on first use is then a constant of the graph
        try:
            program = torch.onnx.export(
                classifier,
                (example,),
                input_names=[name],
                output_names=_OUTPUT_NAMES,
                dynamic_shapes=[{0: torch.export.Dim("batch")}],
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
            assert program is not None
            model = program.model_proto
        except Exception as error:  # the exporter and its optimiser raise many kinds
            raise _refusal(predictor, f"torch cannot trace it: {_cause(error)}") from error
    # torch notes where each node came from, with the paths of this machine.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return model


def _cause(error: Exception) -> str:
    return str(error.__cause__ or error).strip().partition("\n")[0]


def _tensors(state: State) -> State:
    return {name: _TORCH.put(array) for name, array in state.items()}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter logs and warns of its own internals, which a user can do nothing about."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
