"""Writes an XMP sidecar for each named photo, as digiKam, Lightroom and darktable read it. No photo is touched."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from lxml import etree

from fac.core.errors import FacError
from fac.core.files import atomic_write
from fac.core.fingerprints import is_unchanged
from fac.core.text import counted, fold_name
from fac.core.types import Item, Skipped
from fac.exchange.table import Result, Written

# The keywords' parents. camtrapR reads identifications from the first, and so takes no doubtful guess for one.
_SURE, _DOUBTFUL = "Species", "Species (doubtful)"
_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "fac": "urn:fac-discovery:xmp:1/",
}
_EMPTY = (f'<x:xmpmeta xmlns:x="adobe:ns:meta/">\n <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>\n</x:xmpmeta>').encode()
# Each field's kind of list, and what parts the levels of a keyword in it.
_FIELDS = {"dc:subject": ("Bag", ""), "digiKam:TagsList": ("Seq", "/"), "lr:hierarchicalSubject": ("Bag", "|")}
# The entries that fac added, which are the only ones that a later export may take away.
_ADDED = "fac:addedKeywords"
# Neither program can escape its separator, so within a name it becomes a character that looks the same.
_LOOKALIKES = {"/": "\N{DIVISION SLASH}", "|": "\N{DIVIDES}"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_sidecars(folder: Path, results: Sequence[Result], stored: Iterable[Item]) -> Written:
    """``stored`` are the other images whose sidecars may come to lie in the same folder.

    Nothing is written until every sidecar that is already there has been read.
    """
    photos: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.item.path:
            photos[result.item.path].append(result)
    if not photos:
        raise FacError("these rows have no image files to write sidecars for; leave out --format for a table")
    items = [*stored, *(result.item for result in results)]
    places = _locate_sidecars(folder.resolve(), [item for item in items if item.path])

    contents, skipped, unnamed = {}, [], 0
    for path, parts in photos.items():
        photo, place = Path(path), places[path]
        named = list(filter(_has_keyword, parts))
        unnamed += not named
        if photo.exists() and not is_unchanged(parts[0].item):
            skipped.append(Skipped(path, "another photo has taken its place, so it gets no sidecar"))
        elif named or place.exists():  # one that has lost its name loses its keyword
            contents[place] = _make_sidecar(place, photo, named)
    if unnamed == len(photos) and not contents:
        raise FacError("none of these photos has a name; name their categories in fac review first")

    for place, content in contents.items():
        _write(place, content)
    notes = [f"no keyword for {counted(unnamed, 'photo')} of junk or of a category without a name"] if unnamed else []
    with_sidecar = photos.keys() - {entry.path for entry in skipped}
    return Written([each for each in results if _has_keyword(each) and each.item.path in with_sidecar], notes, skipped)


def _has_keyword(result: Result) -> bool:
    return result.has_name and result.status != "junk"


def _locate_sidecars(folder: Path, items: Sequence[Item]) -> dict[str, Path]:
    """Map each photo's path to its sidecar's: beside a photo within the ``folder``, or else at its path in its source.

    If two photos would then share a sidecar, those paths start instead at the folder that holds them all.
    """
    inside = f"{folder}{os.sep}"
    beside = {item.path: item.path for item in items if item.path.startswith(inside)}
    within = {item.path: _path_in_source(item) for item in items if item.path not in beside}
    if within and (beside or "" in within.values() or len(set(map(fold_name, within.values()))) < len(within)):
        # A drive's letter becomes a folder, so that photos on two drives have one in common.
        plain = {path: os.sep + path.replace(":", "", 1) if Path(path).drive else path for path in within | beside}
        start = os.path.commonpath([Path(path).parent for path in plain.values()])
        within = {path: os.path.relpath(plain[path], start) for path in within}
    return {path: folder / f"{name}.xmp" for path, name in (within | beside).items()}


def _path_in_source(item: Item) -> str:
    """The path is empty for a photo that lies outside its source."""
    name = item.id.removesuffix(f"#{item.part}")
    parts = PureWindowsPath(name).parts
    if PureWindowsPath(name).anchor or ".." in parts:
        return ""
    return str(Path(*Path(item.path).parts[-len(parts) :]))  # as the disk spells it, which an id need not


def _make_sidecar(place: Path, photo: Path, named: Sequence[Result]) -> bytes:
    """A new sidecar starts from the photo's own, so that copying it over that one loses nothing."""
    sure = {part.name for part in named if part.status not in ("doubtful", "unfamiliar")}
    keywords = {part.name: _SURE if part.name in sure else _DOUBTFUL for part in named}
    candidates = [place, *(Path(f"{stem}.{end}") for stem in (photo, photo.with_suffix("")) for end in ("xmp", "XMP"))]
    earlier = next((path for path in candidates if path.exists()), None)
    try:
        return set_keywords(earlier.read_bytes() if earlier else b"", keywords)
    except (ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FacError(f"the sidecar {earlier} cannot be read ({reason}); repair it, or move it away") from error


def _write(place: Path, content: bytes) -> None:
    place = place.resolve()
    if place.exists() and place.read_bytes() == content:
        return
    # Only one that holds somebody's earlier work is worth waiting for the disk.
    with atomic_write(place, durable=place.exists()) as temporary:
        temporary.write_bytes(content)
        if place.exists():
            shutil.copymode(place, temporary)


def set_keywords(sidecar: bytes, keywords: Mapping[str, str]) -> bytes:
    """``keywords`` maps each name to its parent. All else in the ``sidecar``, which may be empty, stays as it is."""
    root = _parse(sidecar if sidecar.strip() else _EMPTY)
    if (rdf := next(root.iter(_tag("rdf:RDF")), None)) is None:
        raise ValueError("it is XML, but not XMP")
    before = etree.tostring(root)
    earlier, added = _read_entries(rdf, _ADDED), []
    for field, (kind, separator) in _FIELDS.items():
        wanted = dict.fromkeys(_spell_entry(parent, name, separator) for name, parent in sorted(keywords.items()))
        entries = [entry for entry in _read_entries(rdf, field) if entry not in earlier or entry in wanted]
        added += [entry for entry in wanted if entry in earlier or entry not in entries]
        _set_entries(rdf, field, kind, entries + [entry for entry in wanted if entry not in entries])
    _set_entries(rdf, _ADDED, "Bag", added)
    if etree.tostring(root) == before:
        return sidecar
    if not sidecar.strip():
        etree.indent(root, " ")
    return etree.tostring(root.getroottree(), encoding="utf-8") + b"\n"


def _parse(sidecar: bytes) -> etree._Element:
    try:
        # Some programs end the file as they would a C string.
        text = sidecar.rstrip(b"\0") if b"\0" not in sidecar[:4] else sidecar
        root = etree.fromstring(text, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise ValueError(f"it is not XML: {error.msg}") from error
    if root.getroottree().docinfo.doctype:
        raise ValueError("it has a DOCTYPE, which XMP does not allow")
    return root


def _spell_entry(parent: str, name: str, separator: str) -> str:
    name = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", name)
    return parent + separator + name.replace(separator, _LOOKALIKES[separator]) if separator else name


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _read_entries(rdf: etree._Element, field: str) -> list[str]:
    """Some programs write a single keyword without a list around it."""
    paths = [f"{field}/rdf:*/rdf:li/text()", f"{field}[not(*)][normalize-space()]/text()", f"@{field}"]
    return list(map(str, rdf.xpath("|".join(f"rdf:Description/{path}" for path in paths), namespaces=_NAMESPACES)))


def _set_entries(rdf: etree._Element, field: str, kind: str, entries: Sequence[str]) -> None:
    if _read_entries(rdf, field) == entries:
        return
    holder = _find_list(rdf, field, kind)
    for element in rdf.xpath(f"rdf:Description/{field}/rdf:*/rdf:li[text()]", namespaces=_NAMESPACES):
        if element.text not in entries:
            element.getparent().remove(element)
    present = _read_entries(rdf, field)
    for entry in entries:
        if entry not in present:
            etree.SubElement(holder, _tag("rdf:li")).text = entry


def _find_list(rdf: etree._Element, field: str, kind: str) -> etree._Element:
    """Find the field's list. Where it has none, a new and empty one takes the place of any single keyword."""
    if lists := rdf.xpath(f"rdf:Description/{field}/rdf:*", namespaces=_NAMESPACES):
        return lists[0]
    descriptions = rdf.findall(_tag("rdf:Description"))
    for description in descriptions:
        description.attrib.pop(_tag(field), None)
        for element in description.findall(_tag(field)):
            description.remove(element)
    if not descriptions:
        descriptions = [etree.SubElement(rdf, _tag("rdf:Description"), {_tag("rdf:about"): ""}, _NAMESPACES)]
    prefix = field.partition(":")[0]
    element = etree.SubElement(descriptions[0], _tag(field), nsmap={prefix: _NAMESPACES[prefix]})
    return etree.SubElement(element, _tag(f"rdf:{kind}"))
