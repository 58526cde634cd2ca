"""The page as one file. Its policy lets it run its own script and nothing else, and reach no other host."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template

_SCRIPTS = (
    "dom",
    "state",
    "pictures",
    "charts",
    "categories",
    "detail",
    "questions",
    "map",
    "panels",
    "species",
    "main",
)


def page(data: Mapping[str, object] | None) -> str:
    """With ``data`` it stands alone. Without, it asks the server that it came from, and can make changes."""
    assets = files(__package__) / "assets"
    style = (assets / "style.css").read_text("utf-8")
    script = '"use strict";\n' + "".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    reach = "img-src data:" if data else "img-src 'self' data:; connect-src 'self'"
    inline = f"script-src {_hash_source(script)}; style-src {_hash_source(style)}"
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; {inline}; {reach}"
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = Template((assets / "page.html").read_text("utf-8"))
    return template.substitute(policy=policy, style=style, data=text, script=script)


def _hash_source(text: str) -> str:
    """How a Content-Security-Policy allows this one inline script or style."""
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
