"""An XMP sidecar's keywords, as digiKam, Lightroom and darktable read them. All else in it stays as it is."""

import re
from collections.abc import Mapping, Sequence

from lxml import etree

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


class UnreadableSidecarError(Exception):
    """The message is the reason."""


def with_keywords(sidecar: bytes, keywords: Mapping[str, str]) -> bytes:
    """``keywords`` has the parent of each name. The ``sidecar`` may be empty, and is returned if nothing changes."""
    root = _parsed(sidecar if sidecar.strip() else _EMPTY)
    if (rdf := next(root.iter(_tag("rdf:RDF")), None)) is None:
        raise UnreadableSidecarError("it is XML, but not XMP")
    before = etree.tostring(root)
    earlier, added = _entries(rdf, _ADDED), []
    for field, (kind, separator) in _FIELDS.items():
        wanted = dict.fromkeys(_entry(parent, name, separator) for name, parent in sorted(keywords.items()))
        entries = [entry for entry in _entries(rdf, field) if entry not in earlier or entry in wanted]
        added += [entry for entry in wanted if entry in earlier or entry not in entries]
        _set_entries(rdf, field, kind, entries + [entry for entry in wanted if entry not in entries])
    _set_entries(rdf, _ADDED, "Bag", added)
    if etree.tostring(root) == before:
        return sidecar
    if not sidecar.strip():
        etree.indent(root, " ")
    return etree.tostring(root.getroottree(), encoding="utf-8") + b"\n"


def _parsed(sidecar: bytes) -> etree._Element:
    try:
        # Some programs end the file as they would a C string.
        text = sidecar.rstrip(b"\0") if b"\0" not in sidecar[:4] else sidecar
        root = etree.fromstring(text, etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise UnreadableSidecarError(f"it is not XML: {error.msg}") from error
    if root.getroottree().docinfo.doctype:
        raise UnreadableSidecarError("it has a DOCTYPE, which XMP does not allow")
    return root


def _entry(parent: str, name: str, separator: str) -> str:
    name = _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", name)
    return parent + separator + name.replace(separator, _LOOKALIKES[separator]) if separator else name


def _tag(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _entries(rdf: etree._Element, field: str) -> list[str]:
    """Some programs write a single keyword without a list around it."""
    paths = [f"{field}/rdf:*/rdf:li/text()", f"{field}[not(*)][normalize-space()]/text()", f"@{field}"]
    return list(map(str, rdf.xpath("|".join(f"rdf:Description/{path}" for path in paths), namespaces=_NAMESPACES)))


def _set_entries(rdf: etree._Element, field: str, kind: str, entries: Sequence[str]) -> None:
    if _entries(rdf, field) == entries:
        return
    holder = _list_of(rdf, field, kind)
    for element in rdf.xpath(f"rdf:Description/{field}/rdf:*/rdf:li[text()]", namespaces=_NAMESPACES):
        if element.text not in entries:
            element.getparent().remove(element)
    present = _entries(rdf, field)
    for entry in entries:
        if entry not in present:
            etree.SubElement(holder, _tag("rdf:li")).text = entry


def _list_of(rdf: etree._Element, field: str, kind: str) -> etree._Element:
    """The field's list. Where it has none, a new and empty one takes the place of any single keyword."""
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
