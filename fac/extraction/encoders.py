"""Opening the encoder that embeds a space's photos: a new one, or the one that it has. Imports torch."""

from dataclasses import replace
from pathlib import Path

import torch

from fac.backbone.catalogue import DEFAULT_BACKBONE
from fac.backbone.encoder import Encoder
from fac.backbone.hardware import choose_hardware
from fac.backbone.int8_blocks import can_quantise
from fac.backbone.loading import load_backbone
from fac.backbone.prompts import PROMPT_PREFIX, apply_prompts
from fac.backbone.split import SplitNetwork
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.types import State
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.subjects import choose_subject_mode
from fac.store.spaces import Space


def open_new_encoder(choice: BackboneChoice, *, adapt: bool, device: str) -> Encoder:
    hardware = choose_hardware(device, choice.precision)
    network, recipe = load_backbone(choice.name or DEFAULT_BACKBONE, choice.weights, choice.image_size)
    if adapt and network.tunable is None:
        raise FacError(f"no last block to tune was found in {recipe.backbone}; pass --no-adapt")
    if choice.precision == "int8":
        _check_quantisable(network, recipe)
        recipe = replace(recipe, precision="int8")
    recipe = replace(recipe, fit=choice.fit or "auto", subjects=choose_subject_mode(None, choice.fixed_camera))
    return Encoder(network, recipe, hardware)


def open_space_encoder(space: Space, weights: Path | None, *, device: str, precision: str) -> Encoder:
    """Open the backbone that made the space's features. ``weights`` is where its checkpoint lies, if it moved."""
    return reopen_encoder(space.recipe(), space.adapter(), {}, weights, device, precision)


def reopen_encoder(
    recipe: Recipe, adapter: State, tuned: State, weights: Path | None, device: str, precision: str
) -> Encoder:
    """Open the backbone of ``recipe``, with its adapted last block and the parameters that a run has ``tuned``."""
    hardware = choose_hardware(device, "int8" if precision == "auto" and recipe.precision == "int8" else precision)
    if not recipe.allows(precision):
        raise FacError(f"the features are of {recipe}, which --precision {precision} does not match; leave that out")
    weights = weights or (Path(recipe.weights_path) if recipe.weights_path else None)
    network, loaded = load_backbone(recipe.backbone, weights, recipe.image_size, earlier=recipe)
    if loaded.weights_sha256 != recipe.weights_sha256:
        raise FacError(
            f"the weights of {weights or recipe.backbone} have changed since the features were made; "
            "pass the earlier ones with --weights, or extract into another --space"
        )
    if recipe.precision == "int8":
        _check_quantisable(network, recipe)
    prompts = {name: array for name, array in tuned.items() if name.startswith(PROMPT_PREFIX)}
    tuned = {name: array for name, array in tuned.items() if name not in prompts}
    for module, parameters in [(network.tunable, adapter), (network.model, tuned)]:
        if not parameters:
            continue
        if module is None or parameters.keys() - module.state_dict().keys():
            raise FacError(f"the stored parameters do not fit {recipe.backbone} as its library now builds it")
        module.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()}, strict=False)
    if prompts:
        network = apply_prompts(network, prompts, hardware.device)
    return Encoder(network, replace(recipe, weights_path=loaded.weights_path), hardware)


def relocate_weights(space: Space, checkpoint: Path) -> None:
    """Record where the space's checkpoint lies now, once it has been found to be the same."""
    if space.origin().recipe is None:
        raise FacError(f"the space {space.name!r} holds imported features, and has no weights; leave out --weights")
    open_space_encoder(space, checkpoint, device="cpu", precision="auto")
    space.record_moved_weights(checkpoint)


def _check_quantisable(network: SplitNetwork, recipe: Recipe) -> None:
    if not can_quantise(network):
        raise FacError(
            f"int8 is for plain ViTs, such as DINOv2's, and {recipe.backbone} is none; "
            "use another backbone, or a space without --precision int8"
        )
