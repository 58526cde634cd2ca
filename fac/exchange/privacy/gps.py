"""Where a photo or a clip holds its coordinates, and what to write over them.

Every patch is as long as what it covers. So the pixels are not encoded again, and the offsets within a camera's own
notes stay right. Pillow cannot do that, and the libraries that can are under the GPL or know only JPEG.
"""

import mmap
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fac.core.clips import is_clip, opened_clip

Content = bytes | mmap.mmap


class Patch(NamedTuple):
    offset: int
    content: bytes


_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_MOST_TEXT = 1 << 26  # bytes that a compressed chunk may grow to

_GPS_DIRECTORY = 0x8825  # the tag that points to it
_TYPE_SIZES = dict(enumerate([1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4], 1)) | {16: 8, 17: 8, 18: 8}  # of TIFF's values
# EXIF's own properties, and those of drones.
_XMP_NAME = rb"[\w.-]+:(?:GPS\w*|\w*(?:Latitude|Longt?itude)|\w*Target(?:Lat|Lon))"
_XMP_POSITION = re.compile(
    rb"(?<=\s)%b\s*=\s*(?:\"[^\"]*\"|'[^']*')|<(%b)(?=[\s/>])[^<>]*?(?:/>|>.*?</\1\s*>)" % (_XMP_NAME, _XMP_NAME),
    re.IGNORECASE | re.DOTALL,
)
_ISO_6709 = re.compile(rb"[+-][0-9]{2,6}\.[0-9]+[+-][0-9]{3,7}\.[0-9]+(?:[+-][0-9.]+)?(?:CRS[\w:]+)?/?")
_MATROSKA = b"\x1a\x45\xdf\xa3"
_LONGEST_BOX = 1024  # bytes, of one that holds a place


def find_gps_patches(path: Path) -> list[Patch]:
    """The patches must be written in their order. There are none for a file without coordinates."""
    if not path.stat().st_size:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[: len(_PNG)] == _PNG:
            return list(_patch_png(content))
        patches = [*_patch_exif(content), *_patch_xmp(content), *_patch_movie(content)]
        has_samples = is_clip(str(path)) and content.find(b"moov") >= 0
    return patches + list(_patch_tracks(path)) if has_samples else patches


def _find_all(content: Content, marker: bytes) -> Iterator[int]:
    offset = -1
    while (offset := content.find(marker, offset + 1)) >= 0:
        yield offset


def _patch_exif(content: Content) -> Iterator[Patch]:
    """JPEG, WebP, HEIF and the rest each wrap a TIFF structure in their own way, and may hold several.

    So it is found by its header. Pixels that look like one do not go on to look like a directory with a GPS tag.
    """
    for header in (b"II*\0", b"MM\0*", b"II+\0\x08\0\0\0", b"MM\0+\0\x08\0\0"):
        for start in _find_all(content, header):
            with suppress(struct.error, OverflowError):  # it runs past the end of the file
                yield from _Tiff(content, start).patches()


class _Tiff:
    def __init__(self, content: Content, start: int) -> None:
        self._content, self._start = content, start
        order = "<" if content[start] == ord("I") else ">"
        is_big = b"+" in content[start + 2 : start + 4]
        self._offset = struct.Struct(order + ("Q" if is_big else "I"))
        self._count = struct.Struct(order + ("Q" if is_big else "H"))
        self._entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))  # tag, type, count, and value or offset

    def patches(self) -> Iterator[Patch]:
        """Each page's directory loses its GPS tag, and what that pointed to is zeroed."""
        (directory,) = self._offset.unpack_from(self._content, self._start + self._offset.size)
        seen = {0}
        while directory not in seen:
            seen.add(directory)
            entries, end = self._read_entries(directory)
            following = self._content[end : end + self._offset.size]
            places = [
                entry for entry in entries if entry[:3] in [(_GPS_DIRECTORY, kind, 1) for kind in (4, 13, 16, 18)]
            ]
            if places:
                kept = [self._entry.pack(*entry) for entry in entries if entry not in places]
                shorter = self._count.pack(len(kept)) + b"".join(kept) + following
                yield Patch(self._start + directory, shorter + bytes(len(places) * self._entry.size))
            for _, kind, _, value in places:
                # A value that is shorter than its field stands at the start of it.
                is_shifted = self._entry.format == ">HHQQ" and _TYPE_SIZES[kind] == 4
                yield from self._zero_directory(value >> 32 if is_shifted else value)
            (directory,) = self._offset.unpack(following)

    def _read_entries(self, directory: int) -> tuple[list[tuple[int, ...]], int]:
        """Return a directory's entries, and their end as an offset in the file."""
        (count,) = self._count.unpack_from(self._content, self._start + directory)
        first = self._start + directory + self._count.size
        end = first + count * self._entry.size
        if end > len(self._content):
            raise struct.error
        return list(self._entry.iter_unpack(self._content[first:end])), end

    def _zero_directory(self, directory: int) -> Iterator[Patch]:
        entries, end = self._read_entries(directory)
        # A damaged pointer may lead into the pixels, which must stay. GPS tags are numbered below 32.
        if not entries or min(tag for tag, *_ in entries) >= 32 or len(entries) > 64:
            return
        yield Patch(self._start + directory, bytes(end - self._start - directory))
        for _, kind, count, offset in entries:
            size = _TYPE_SIZES.get(kind, 0) * count
            if self._offset.size < size <= _LONGEST_BOX and 0 < offset <= len(self._content) - self._start - size:
                yield Patch(self._start + offset, bytes(size))


def _patch_xmp(content: Content) -> Iterator[Patch]:
    for start in _find_all(content, b"<rdf:RDF"):
        packet = content[start : max(content.find(b"</rdf:RDF>", start), start)]
        for match in _XMP_POSITION.finditer(packet):
            yield Patch(start + match.start(), b" " * len(match[0]))


def _patch_movie(content: Content) -> Iterator[Patch]:
    """This also covers the clip that a phone appends to a motion photo."""
    boxes = [(start - 4, _box_size(content, start)) for start in _find_all(content, b"moov")]
    for first, size in [(0, len(content))] if content[:4] == _MATROSKA else boxes:
        movie = content[first : first + size] if size < len(content) else content
        for match in _ISO_6709.finditer(movie):
            yield Patch(first + match.start(), b" " * len(match[0]))
    for first, size in boxes:
        movie = content[first : first + size]
        # So that no program shows an empty place, its box becomes padding, and its key one that means nothing.
        for start in (*_find_all(movie, b"loci"), *_find_all(movie, b"\xa9xyz")):
            if 8 < (length := _box_size(movie, start)) <= _LONGEST_BOX:
                yield Patch(first + start, b"free".ljust(length - 4, b"\0"))
        yield from (Patch(first + start, b"withheld") for start in _find_all(movie, b"location.ISO6709"))


def _box_size(content: Content, name: int) -> int:
    """Read the size of the MP4 box whose name is at that offset. It is 0 if there can be no box."""
    size = int.from_bytes(content[max(name - 4, 0) : name])
    return size if name >= 4 and name - 4 + size <= len(content) else 0


def _patch_tracks(path: Path) -> Iterator[Patch]:
    """Action cameras and drones log their course in a track of data or of subtitles."""
    with suppress(ValueError, EOFError), opened_clip(str(path)) as clip:  # nor can anyone else read a broken one
        logs = [track for track in clip.streams if track.type in ("data", "subtitle")]
        if logs and "mov" in clip.format.name:
            for packet in clip.demux(logs):
                if packet.size > 4 and packet.pos is not None:  # a time code takes four bytes
                    yield Patch(packet.pos, bytes(packet.size))


def _patch_png(content: Content) -> Iterator[Patch]:
    """A chunk has a checksum, and text may be compressed. Such text is blanked as a whole."""
    start = len(_PNG)
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind == b"eXIf" or kind in _PNG_TEXTS:
            data = content[start + 8 : start + 8 + length]
            chunk = bytearray(kind + data)
            if kind != b"eXIf" and _has_encoded_position(data):
                chunk = bytearray(b"frEe" + bytes(len(data)))  # a private kind, which readers pass over
            else:
                for offset, patch in [*_patch_exif(data), *_patch_xmp(data)]:
                    chunk[4 + offset : 4 + offset + len(patch)] = patch
            if chunk != kind + data:
                yield Patch(start + 4, bytes(chunk) + zlib.crc32(chunk).to_bytes(4))
        start += length + 12


def _has_encoded_position(data: bytes) -> bool:
    """Whether a PNG's text has coordinates under their own keyword, compressed, or in ImageMagick's hexadecimal."""
    keyword, _, text = data.partition(b"\0")
    if b"gps" in keyword.lower():
        return True
    decoded = b""
    if header := re.match(rb"\0(?=x)|\x01\0[^\0]*\0[^\0]*\0", text):
        with suppress(zlib.error):
            decoded = text = zlib.decompressobj().decompress(text[header.end() :], _MOST_TEXT)
    if keyword.startswith(b"Raw profile type"):
        with suppress(ValueError, IndexError):
            decoded = bytes.fromhex(text.strip(b"\0").split(maxsplit=2)[2].decode())
    return any(_patch_exif(decoded)) or any(_patch_xmp(decoded))
