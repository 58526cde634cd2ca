"""Libraries that only some inputs need."""

from importlib.util import find_spec

from fac.core.errors import FacError


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise FacError(f"{purpose} needs {module}; run pip install 'fac-discovery[{extra}]'")
