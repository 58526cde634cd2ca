"""Digests of the code behind a user's part, which go into its settings so that results follow edits to that code.

The code is the part's file, and the user's own modules that it imports, directly or through one another. A module is
the user's own unless it is `fac`, in the standard library, or installed under ``site-packages``.
"""

import ast
import hashlib
import inspect
import io
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from itertools import accumulate
from types import ModuleType

from fac.core.digests import digest

_NOT_OWN = {"fac", "__main__", *sys.stdlib_module_names}


@dataclass(frozen=True)
class _OwnModule:
    file: str | None  # None for a folder without __init__.py
    content: bytes
    imports: set[str]
    loaded_as: ModuleSpec | None  # None if it had not been imported when it was read


_OWN_MODULES: dict[str, _OwnModule] = {}  # all that this process has read, by name


def code_digests(kind: type) -> dict[str, str]:
    """Hash the file that defines a class, as ``code``, and any own modules that it imports, as ``imports.code``."""
    module = sys.modules.get(kind.__module__) or ModuleType("")
    try:
        source = inspect.getsource(module)
    except (OSError, TypeError):  # typed into a notebook, where any definition may be a new one
        return {"code": secrets.token_hex(6)}

    # Its globals also show what it has imported through importlib.
    pending = [module.__name__, *(value.__name__ for value in vars(module).values() if inspect.ismodule(value))]
    pending += _list_imports(source.encode(), module.__package__)
    hashes = {}
    while pending:
        name = pending.pop()
        if name not in hashes and (own := _read_module(name)):
            hashes[name] = hashlib.sha256(own.content).hexdigest()
            pending += own.imports
    hashes.pop(module.__name__, None)

    digests = {"code": digest(source)[:12]}
    if hashes:
        digests["imports.code"] = digest(hashes)[:12]
    return digests


def imported_own_modules() -> list[ModuleType]:
    return [sys.modules[name] for name in _OWN_MODULES if name in sys.modules]


def unload_edited_modules() -> None:
    """Make Python import anew the user's packages that have been edited, and those that import them."""
    stale: set[str] = set()
    more = {_package_of(name) for name, own in _OWN_MODULES.items() if own.content != _read_file(own.file)}
    while more - stale:
        stale |= more
        more = {_package_of(name) for name, own in _OWN_MODULES.items() if own.imports & stale}
    for modules in (sys.modules, _OWN_MODULES):
        for name in [name for name in modules if _package_of(name) in stale]:
            del modules[name]
    invalidate_caches()


def _read_module(name: str) -> _OwnModule | None:
    """Return None unless it is one of the user's own. Nothing is imported."""
    loaded_as = getattr(sys.modules.get(name), "__spec__", None)
    if loaded_as and name in _OWN_MODULES and _OWN_MODULES[name].loaded_as is loaded_as:
        return _OWN_MODULES[name]  # Python goes on running what it imported, whatever the file holds now
    if not (spec := _find_own_module(name)):
        return None
    content = _read_file(spec.origin)
    package = name if spec.submodule_search_locations else name.rpartition(".")[0]
    _OWN_MODULES[name] = _OwnModule(spec.origin, content, set(_list_imports(content, package)), loaded_as)
    return _OWN_MODULES[name]


def _find_own_module(name: str) -> ModuleSpec | None:
    parent, _, child = name.rpartition(".")
    if parent:
        package = _find_own_module(parent)
        folders = list(package.submodule_search_locations or ()) if package else []
        return PathFinder.find_spec(child, folders)
    try:
        spec = None if name in _NOT_OWN else find_spec(name)
    except ValueError:  # it was made in memory, as a plugin's module is
        return None
    location = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return spec if location and not re.search(r"\b(site|dist)-packages\b", location) else None


def _list_imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yield whatever may be a module in the import statements, even those in functions, with its parent packages."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # it is compiled, or else importing it will report the error
        return
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import outside a package
                origin = resolve_name("." * node.level + (node.module or ""), package)
                names += [f"{origin}.{alias.name}" for alias in node.names]
    for name in names:
        yield from accumulate(name.split("."), "{}.{}".format)


def _read_file(file: str | None) -> bytes:
    """Line endings are made alike, so that a checkout on Windows has the same digest."""
    with suppress(OSError), io.open_code(file or "") as stream:
        return stream.read().replace(b"\r\n", b"\n")
    return b""


def _package_of(name: str) -> str:
    return name.partition(".")[0]
