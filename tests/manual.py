"""Reading the manual: its pages, their sections, and the examples in those."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "features/README.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")),
]

_BLOCK = r"^```(?P<language>\w*)\n(?P<code>(?s:.*?))^```"
_HEADING = r"^#+ (?P<title>.*)"


def read(page):
    return (ROOT / page).read_text("utf-8")


def sections(page):
    """The anchor of each heading, with the (language, code) of the blocks between it and the next heading."""
    found = {}
    for match in re.finditer(f"{_BLOCK}|{_HEADING}", read(page), re.MULTILINE):
        if match["title"]:
            anchor = re.sub(r"[^\w -]", "", match["title"]).lower().replace(" ", "-")
            assert anchor not in found, f"{page} has two headings {anchor}"
            found[anchor] = []
        else:
            found[anchor].append((match["language"], match["code"]))
    return found


def examples(page, *anchors):
    """The blocks of those sections, each of which must have one."""
    found = sections(page)
    assert all(found[anchor] for anchor in anchors)
    return [block for anchor in anchors for block in found[anchor]]


def links(page):
    """The (file, anchor) of each link and picture within the project. Either may be empty."""
    prose = re.sub(_BLOCK, "", read(page), flags=re.MULTILINE)
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
