"""The manual's links lead somewhere, and the settings that it names are there."""

import re
from dataclasses import fields

import pytest
from manual import PAGES, ROOT, links, read, sections

from fac.core.recipe import AdaptSettings
from fac.methods.registry import ROLES, find_part


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            assert anchor in sections(path), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links("README.md") if target.endswith(".md")}
    assert listed == {"CHANGELOG.md", *(page for page in PAGES if page.startswith("docs/"))}


def test_every_setting_that_the_manual_names_is_there():
    kinds = [(role, find_part(role, name).kind) for role, names in ROLES.items() for name in names]
    settings = {f"{role}.{field.name}" for role, kind in [*kinds, ("adapt", AdaptSettings)] for field in fields(kind)}
    # The format names stored arrays in the same way.
    text = "".join(read(page) for page in PAGES if page != "docs/reference/format.md")
    named = set(re.findall(rf"`((?:{'|'.join([*ROLES, 'adapt'])})\.(?!py\b)\w+)", text))
    assert named == settings
