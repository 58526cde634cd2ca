"""Bringing images of more than 8 bits to 8. Converting them as Pillow does would clip them to white or to black."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFile

_OVERSHOOT = 1.05  # how far past white a floating-point image's values may go and keep their scale; a round number
_16_BITS = (";16B", ";16L", ";16N")  # a channel, in either byte order
_SENSOR_BITS = (8, 10, 12, 14, 16)


def is_deep(file: ImageFile.ImageFile) -> bool:
    """Return whether a file has integers of more than 8 bits. It must not have been loaded yet."""
    return file.mode.startswith("I") or any(_raw_mode(tile.args).endswith(_16_BITS) for tile in file.tile)


def convert_to_8_bits(file: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]) -> tuple[Image.Image, int]:
    """Load the image in 8 bits. Also return how many of 16 bits were in use, or 0 for any other kind of image."""
    is_deep_colour = file.mode == "RGB" and is_deep(file)
    file.load()
    if file.mode == "F":
        values = np.nan_to_num(np.asarray(file), posinf=0, neginf=0)
        white = next((scale for scale in (1, 255, 65535) if values.max() <= _OVERSHOOT * scale), values.max())
        return _scale_to_bytes(values, white), 0
    if file.mode.startswith("I"):
        values = np.asarray(file)
    elif is_deep_colour and np.asarray(file).max() < 64:
        values = 256 * np.asarray(file, np.uint16) + _read_low_bytes(reopen)
    else:
        return file, 0
    bits = _detect_bit_depth(values)
    return _scale_to_bytes(values, 2**bits - 1 if bits else values.max()), bits


def _detect_bit_depth(values: np.ndarray) -> int:
    """Infer the bits in use. Scientific cameras write 10, 12 or 14 into 16, and stretched data shows in its steps."""
    is_stretched = not (values % 257).any() or (not (values % 16).any() and values.max() >= 2**12)
    depths = (16,) if is_stretched and values.max() > 255 else _SENSOR_BITS
    return next((bits for bits in depths if values.max() < 2**bits), 0)


def _read_low_bytes(reopen: Callable[[], ImageFile.ImageFile]) -> np.ndarray:
    """Read the low bytes of 16-bit colour. Pillow keeps only the high ones, so it is given the opposite byte order."""

    def swap_byte_order(mode: str) -> str:
        return mode[:-1] + ("L" if mode.endswith("B") else "B")

    with reopen() as file:
        modes = [swap_byte_order(_raw_mode(tile.args)) for tile in file.tile]
        file.tile = [
            tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
            for tile, mode in zip(file.tile, modes, strict=True)
        ]
        return np.asarray(file)


def _raw_mode(decoder_arguments: object) -> str:
    if isinstance(decoder_arguments, tuple) and decoder_arguments:
        return str(decoder_arguments[0])
    return str(decoder_arguments)


def _scale_to_bytes(values: np.ndarray, white: float) -> Image.Image:
    return Image.fromarray(np.clip(np.round(values.astype(np.float32) * (255 / white)), 0, 255).astype(np.uint8))
