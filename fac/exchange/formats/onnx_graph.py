"""Tracing the code that `predict` runs into an ONNX graph, and checking the graph against it. Imports torch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from fac.backbone.encoder import Encoder
from fac.compute.arrays import Array, Backend
from fac.core.errors import FacError
from fac.core.types import State
from fac.exchange.predictor import Predictor
from fac.extraction.encoders import reopened_encoder
from fac.learner.classification import embed_features, probabilities_of, trust_in

_OUTPUT_NAMES = ["category", "confidence", "unfamiliar", "probabilities"]
_OPSET = 18  # the oldest that torch writes without converting
_TORCH = Backend("cpu")
_TOLERANCE = 0.01  # of a probability; a round number well above what rounding moves one by


class UntraceableError(Exception):
    """The message says what is wrong with the model."""


class _Sorter(nn.Module):
    """From squares of pixels or, without an encoder, from features, to the outputs."""

    def __init__(self, predictor: Predictor, encoder: Encoder | None) -> None:
        super().__init__()
        model = predictor.model.on(_TORCH)
        assert model.gaussians is not None
        self.backbone = encoder.network.model if encoder else None  # so that its weights are traced by name
        self._features = encoder.from_pixels(encoder.network.model) if encoder else None
        self._method = predictor.method
        self._model = replace(model, trainer=_tensors(model.trainer))
        self._classifier = predictor.method.head.classifier(_tensors(model.head), model.gaussians)
        self._trust = float(trust_in(model))

    def forward(self, inputs: Tensor) -> tuple[Array, ...]:
        features: Array = self._features(inputs) if self._features else inputs
        prediction = self._classifier(embed_features(self._method, self._model, features), None)
        probabilities = prediction.probabilities
        best = probabilities.argmax(1)
        confidence = self._trust * (probabilities * torch.as_tensor(prediction.purity)).gather(1, best[:, None])[:, 0]
        return torch.tensor(self._model.ids)[best], confidence, prediction.is_unfamiliar, probabilities


def traced(predictor: Predictor) -> onnx.ModelProto:
    encoder = _encoder_of(predictor)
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
    model = _exported(_Sorter(predictor, encoder).eval(), name, torch.from_numpy(inputs[:2]))
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        (found,) = session.run(["probabilities"], {name: inputs})
    except Exception as error:  # its errors have no base of their own
        raise UntraceableError(f"onnxruntime cannot run it: {_cause(error)}") from error
    if not np.allclose(found, probabilities_of(predictor.method, predictor.model, features), atol=_TOLERANCE):
        raise UntraceableError("its graph gives other answers than fac does")
    return model


def _encoder_of(predictor: Predictor) -> Encoder | None:
    if (recipe := predictor.origin.recipe) is None:
        return None
    recipe = replace(recipe, precision="float")  # the graph holds the backbone that int8 stands in for
    try:
        return reopened_encoder(recipe, predictor.adapter, predictor.model.backbone, None, "cpu", "float32")
    except FacError as error:
        if "--weights" not in str(error):
            raise
        raise FacError(f"{error} (give --weights to fac discover, which remembers it for export)") from error


def _exported(sorter: _Sorter, name: str, example: Tensor) -> onnx.ModelProto:
    if sum(parameter.nbytes for parameter in sorter.parameters()) > onnx.checker.MAXIMUM_PROTOBUF:
        raise UntraceableError("its backbone is larger than the 2 GB that one file holds")
    with torch.no_grad(), _quietly():
        sorter(example)  # what a head works out on first use is then a constant of the graph
        try:
            program = torch.onnx.export(
                sorter,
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
            raise UntraceableError(f"torch cannot trace it: {_cause(error)}") from error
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
