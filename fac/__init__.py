"""Continual category discovery: sort batches of photos into known and new categories.

The names in ``__all__`` are the public API. Each is imported on first use, which keeps
``import fac`` and ``fac --help`` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fac.core.errors import FacError
    from fac.methods.parts import register
    from fac.uses.bench.reproduce import reproduce
    from fac.uses.bench.sweep import sweep
    from fac.uses.clean import clean
    from fac.uses.discover import discover
    from fac.uses.evaluate import evaluate
    from fac.uses.export import export
    from fac.uses.extract import extract
    from fac.uses.import_features import import_features
    from fac.uses.init import init
    from fac.uses.learner import Learner
    from fac.uses.predict import predict
    from fac.uses.report.report import report
    from fac.uses.review.review import Review
    from fac.uses.scoring import score
    from fac.uses.similar import similar
    from fac.uses.status import status
    from fac.uses.verify import verify

__all__ = [
    "FacError",
    "Learner",
    "Review",
    "clean",
    "discover",
    "evaluate",
    "export",
    "extract",
    "import_features",
    "init",
    "predict",
    "register",
    "report",
    "reproduce",
    "score",
    "similar",
    "status",
    "sweep",
    "verify",
]

_MODULES = {
    "FacError": "fac.core.errors",
    "Learner": "fac.uses.learner",
    "Review": "fac.uses.review.review",
    "register": "fac.methods.parts",
    "report": "fac.uses.report.report",
    "reproduce": "fac.uses.bench.reproduce",
    "score": "fac.uses.scoring",
    "sweep": "fac.uses.bench.sweep",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fac' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, f"fac.uses.{name}")), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
