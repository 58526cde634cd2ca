"""The backbones that have short names. Any other goes by its name in timm, or by its repository on the hub."""

from dataclasses import dataclass

DEFAULT_IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"  # which suggests names
DEFAULT_BACKBONE = "dinov2_vits14"

# The field's convention for all of these: resize the shorter side to 256 and crop 224.
IMAGE_SIZE = 224
CROP = 224 / 256


@dataclass(frozen=True)
class CatalogueEntry:
    timm_name: str
    repository: str | None = None  # on the Hugging Face Hub, if the weights do not come from timm's own
    earlier_repository: str | None = None  # the same weights in another file, which older spaces were made with


CATALOGUE = {
    "dino_vitb16": CatalogueEntry("vit_base_patch16_224.dino"),
    "dino_vits16": CatalogueEntry("vit_small_patch16_224.dino"),
    "dinov2_vits14": CatalogueEntry("vit_small_patch14_dinov2.lvd142m", "facebook/dinov2-small"),
    "dinov2_vitb14": CatalogueEntry("vit_base_patch14_dinov2.lvd142m", "facebook/dinov2-base"),
    "mae_vitb16": CatalogueEntry("vit_base_patch16_224.mae", "facebook/vit-mae-base", "timm/vit_base_patch16_224.mae"),
    "siglip_vitb16": CatalogueEntry("vit_base_patch16_siglip_224.webli", "google/siglip-base-patch16-224"),
    "resnet18": CatalogueEntry("resnet18.a1_in1k"),
    "resnet50": CatalogueEntry("resnet50.a1_in1k"),
}
