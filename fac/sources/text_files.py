"""From a user's file to its text, or to the JSON that it holds."""

import locale
import os
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from fac.core.errors import FacError
from fac.core.limits import check_file_size

# What Excel saves plain CSV in. Given more code pages to choose from, chardet misreads short tables.
CODE_PAGE = locale.getencoding() if os.name == "nt" else "cp1252"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_FENCE = re.compile(r"^[ \t]*`{3,}\w*[ \t,;]*(?=\r?$)", re.MULTILINE)
T = TypeVar("T")


def read_text(path: Path, code_page: str = CODE_PAGE) -> str:
    """Decode a file that is in Unicode, or else in the ``code_page``. A Markdown fence leaves an empty line."""
    from chardet import detect

    check_file_size(path, path.stat().st_size)
    content = path.read_bytes()
    found = detect(
        content, max_bytes=len(content) + 1, include_encodings=[*_UNICODE, code_page], no_match_encoding=code_page
    )
    try:
        text = content.decode(found["encoding"] or "utf-8-sig")
    except UnicodeDecodeError as error:
        raise FacError(f"{path} is not text (byte {error.start}); save it as 'CSV UTF-8'") from error
    if "\0" in text:
        raise FacError(f"{path} is not text (it holds NUL bytes); save it as 'CSV UTF-8'")
    return _FENCE.sub("", text) if "```" in text else text


def read_json_as(path: Path, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise FacError(f"{path} is not {what} ({error}); check that it is whole") from error
