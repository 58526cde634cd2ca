"""Which files are taken for photos."""

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp", ".ppm", ".pgm"}
    | {".jp2", ".avif", ".heic", ".heif"}
)
