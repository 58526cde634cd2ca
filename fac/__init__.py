"""Continual category discovery: sort batches of photos into known and new categories.

The names in ``__all__`` are the public API. Each is imported on first use, which keeps
``import fac`` and ``fac --help`` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fac.core.errors import FacError
    from fac.uses.discover import discover
    from fac.uses.evaluate import evaluate
    from fac.uses.export import export
    from fac.uses.extract import extract
    from fac.uses.import_features import import_features
    from fac.uses.init import init
    from fac.uses.learner import Learner
    from fac.uses.predict import predict
    from fac.uses.scoring import score
    from fac.uses.status import status

__all__ = [
    "FacError",
    "Learner",
    "discover",
    "evaluate",
    "export",
    "extract",
    "import_features",
    "init",
    "predict",
    "score",
    "status",
]

_MODULES = {"FacError": "fac.core.errors", "Learner": "fac.uses.learner", "score": "fac.uses.scoring"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fac' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, f"fac.uses.{name}")), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
