"""How text is spelt in a table's cell, so that it stays text, and how it is read back."""

import re

# Apostrophes that were there already get one more, so that reading can always take one off.
_FORMULA = re.compile(r"'*[=+\-@\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")


def as_cell(text: str) -> str:
    """Make text valid Unicode, and put ``'`` before what a spreadsheet would run as a formula, unless a number."""
    is_formula = _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return as_unicode(f"'{text}" if is_formula else text)


def from_cell(cell: str) -> str:
    """Take off the apostrophe that `as_cell` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_unicode(text: str) -> str:
    r"""Spell out the bytes of a file's name that are no characters, as in ``pr\xe9.jpg``."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_raw_bytes(text: str) -> str:
    """Undo `as_unicode`. A Windows path can look like its output, so check that the result exists."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), text)
