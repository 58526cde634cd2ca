"""What made a set of features: enough to make more, and to refuse to mix them with others."""

from dataclasses import asdict, dataclass, replace
from pathlib import PureWindowsPath
from typing import Literal

from fac.core.digests import digest
from fac.core.settings import Count, CountOrZero, NonNegative, Positive, Share

# What the backbone sees of a photo: its central square, or all of it between bars. "auto" pads all but squares.
Fit = Literal["auto", "crop", "pad"]
# Whether the animal is looked for in each frame: where the photos seem to come from fixed cameras, or as the user says.
Subjects = Literal["auto", "always", "never"]
# How a backbone's makers crop: a square from the frame as it is, once stretched to a square, or once padded to one.
CropMode = Literal["center", "squash", "border"]
Interpolation = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
# The floating-point types differ too little to be kept apart, and each machine picks its own.
Precision = Literal["float", "int8"]

# Stores hold digests that were made without these fields, so each is left out at its default.
_LATER_FIELDS = ("fixed_camera", "crop_mode", "interpolation", "revision", "precision", "subjects")


@dataclass(frozen=True, kw_only=True)
class AdaptSettings:
    """How the backbone's last block is tuned on the labelled session."""

    loss: Literal["cosine", "proxy-anchor"] = "cosine"  # of the cosines to one prototype a class
    epochs: Count = 15  # over the labelled images
    batch_size: Count = 64  # images
    learning_rate: Positive = 3e-4  # of AdamW, at the start of a cosine schedule
    weight_decay: NonNegative = 0.01  # of AdamW
    scale: Positive = 16.0  # of the cosine classifier's logits
    views: Count = 1  # the first is the plain image, the others are random crops and flips
    keep: Share | None = None  # the share of the tuning that is kept; by default, it is worked out from session 0
    full_classes: Count = 20  # with fewer labelled classes, that share is smaller
    seed: CountOrZero = 0  # of the batches and the views


@dataclass(frozen=True)
class Adaptation:
    settings: AdaptSettings  # with the share that was kept, except in format 1
    classes: int
    images: int
    labels_digest: str  # of the images that it learnt from, and their labels
    sha256: str  # of the tuned parameters


@dataclass(frozen=True)
class Recipe:
    backbone: str
    weights_path: str | None  # None for the weights that the name stands for
    weights_sha256: str
    image_size: int
    crop: float  # the share of the shorter side that the centre crop keeps
    mean: tuple[float, ...]
    std: tuple[float, ...]
    pooling: str
    fit: Fit = "crop"
    adaptation: Adaptation | None = None
    fixed_camera: bool = False  # as format 2 had it: the features are those of `patch_features`
    crop_mode: CropMode = "center"
    interpolation: Interpolation = "bicubic"
    revision: int = 1  # of how the network is built from its weights, as `load_backbone` explains
    precision: Precision = "float"
    subjects: Subjects | None = None  # None before format 3, when none were looked for

    @property
    def weights_name(self) -> str:
        """The checkpoint's name without its folders, since a recipe is quoted in reports that are passed on."""
        return PureWindowsPath(self.weights_path or "").name

    def allows(self, precision: str) -> bool:
        """Whether that ``--precision`` makes features of this recipe."""
        return precision == "auto" or (precision == "int8") == (self.precision == "int8")

    def digest(self) -> str:
        """Make a hash that is equal for recipes which give the same features, wherever their weights lie."""
        fields = asdict(replace(self, weights_path=None))
        for name in _LATER_FIELDS:
            if fields[name] == getattr(Recipe, name):
                del fields[name]
        if self.adaptation and self.adaptation.settings.keep is None:
            del fields["adaptation"]["settings"]["keep"]
        return digest(fields)

    def unadapted_digest(self) -> str:
        return replace(self, adaptation=None).digest()

    def __str__(self) -> str:
        weights = f" with {self.weights_name}" if self.weights_path else ""
        adapted = f"adapted on {self.adaptation.classes} classes" if self.adaptation else "not adapted"
        for_cameras = self.fixed_camera or self.subjects == "always"
        fit = ", for fixed cameras" if for_cameras else ", padded" if self.fit == "pad" else ""
        precision = " in int8" if self.precision == "int8" else ""
        return f"{self.backbone}{weights} at {self.image_size} px{precision}{fit}, {adapted}"
