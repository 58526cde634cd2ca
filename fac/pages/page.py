"""The page as one file. Its policy lets it run its own scripts and nothing else, and reach no other host."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template

_LIBRARIES = {"preact": "preact.module.js", "preact/hooks": "hooks.module.js"}


def page(data: Mapping[str, object] | None) -> str:
    """With ``data`` it stands alone. Without, it asks the server that it came from, and can make changes."""
    folder = files(__package__)
    scripts = {f"fac/{file.name}": file for file in (folder / "scripts").iterdir() if file.name.endswith(".js")}
    scripts |= {name: folder / "vendor" / file for name, file in _LIBRARIES.items()}
    modules = json.dumps({"imports": {name: _inline(name, scripts[name].read_bytes()) for name in sorted(scripts)}})
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")

    # No text in the data can hold its own digest, so this is as hard to guess as a random nonce.
    nonce = hashlib.sha256(f"{text}{modules}".encode()).hexdigest()
    sources = "img-src data:" if data else "img-src 'self' data:; connect-src 'self'"
    inline = f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
    return Template((folder / "assets" / "page.html").read_text("utf-8")).substitute(
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none'; {inline}; {sources}",
        nonce=nonce,
        style=(folder / "assets" / "style.css").read_text("utf-8"),
        data=text,
        modules=modules,
        licence=(folder / "vendor" / "LICENSE").read_text("utf-8"),
    )


def _inline(name: str, script: bytes) -> str:
    """Return an address that holds the script. The last line names it in a browser's error messages."""
    named = script + f"\n//# sourceURL={name}".encode()
    return f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(named).decode()}"
