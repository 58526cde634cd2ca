"""The options that choose a backbone, and whether they agree with the one that a feature space has."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_args

from fac.core.classes import FEWEST_CLASSES, require_classes
from fac.core.errors import FacError, check_known, unknown
from fac.core.files import file_digest
from fac.core.recipe import AdaptSettings, Fit, Recipe
from fac.core.settings import configure


@dataclass(frozen=True)
class BackboneChoice:
    """None means "as the space has it", or the default for a new space."""

    name: str | None
    weights: Path | None
    image_size: int | None
    fit: Fit | None
    adapt: bool | None
    settings: Mapping[str, object]
    fixed_camera: bool | None
    precision: str  # "auto" too means "as the space has it"

    def __post_init__(self) -> None:
        if self.fit not in (None, *get_args(Fit)):
            raise unknown("fit", str(self.fit), get_args(Fit))
        self.adapt_settings()  # refuses unknown names and bad values

    def adapt_settings(self) -> AdaptSettings:
        known = [f"adapt.{name}" for name in asdict(AdaptSettings())]
        check_known("setting", self.settings, known)
        values = {key.removeprefix("adapt."): value for key, value in self.settings.items()}
        return configure(AdaptSettings, values, "adapt")

    def will_adapt(self, *, has_session_0: bool, classes: int) -> bool:
        """Whether to adapt a new space's backbone on so many labelled classes. Refuses an impossible request."""
        if self.adapt is not False and not has_session_0:
            raise FacError(
                "the backbone is adapted on session 0, which is not there yet; extract it first, or pass --no-adapt"
            )
        if self.adapt is False and self.settings:
            raise FacError(f"--set {min(self.settings)} has no effect with --no-adapt; leave out one of them")
        if self.adapt or self.settings:
            require_classes(classes, "adapting the backbone", "pass --no-adapt")
        return classes >= FEWEST_CLASSES and self.adapt is not False

    def conflict(self, recipe: Recipe) -> str | None:
        """Return the option that ``recipe`` does not meet, as it is typed, or None."""
        if self.name not in (None, recipe.backbone):
            return f"--backbone {self.name}"
        if self.image_size not in (None, recipe.image_size):
            return f"--image-size {self.image_size}"
        is_for_cameras = recipe.fixed_camera or recipe.subjects == "always"
        if recipe.subjects != "auto" and self.fixed_camera not in (None, is_for_cameras):
            return "--fixed-camera" if self.fixed_camera else "--no-fixed-camera"
        if self.fit not in (None, recipe.fit) or (self.fit and recipe.fixed_camera):
            return f"--fit {self.fit}"
        if not recipe.allows(self.precision):
            return f"--precision {self.precision}"
        if self.adapt not in (None, recipe.adaptation is not None):
            return "--adapt" if self.adapt else "--no-adapt"
        if self.weights and not self.weights.is_file():
            raise FacError(f"the weights {self.weights} are not there; pass --weights with the checkpoint's path")
        if self.weights and file_digest(self.weights) != recipe.weights_sha256:
            return f"--weights {self.weights}"
        wanted = asdict(self.adapt_settings())
        used = asdict(recipe.adaptation.settings) if recipe.adaptation else {}
        for key, value in self.settings.items():
            name = key.removeprefix("adapt.")
            if wanted[name] != used.get(name):
                return f"--set {key}={value}"
        return None
