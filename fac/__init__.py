"""Continual category discovery: sort batches of photos into known and new categories.

The names in ``__all__`` are the public API. Each is imported on first use, which keeps
``import fac`` and ``fac --help`` quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fac.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fac.auditing.audit import audit
    from fac.batches.add import add
    from fac.batches.reembed import reembed
    from fac.batches.relink import relink
    from fac.batches.remove import remove
    from fac.core.errors import FacError
    from fac.estimator.learner import Learner
    from fac.evaluation.evaluate import evaluate
    from fac.evaluation.scoring import score
    from fac.exchange.export import export
    from fac.exchange.predict import predict
    from fac.exchange.records import records
    from fac.experiments.reproduce import reproduce
    from fac.experiments.sweep import sweep
    from fac.extraction.extract import extract
    from fac.extraction.import_features import import_features
    from fac.methods.presets import register_method
    from fac.methods.registry import register
    from fac.pages.report import report
    from fac.project.init import init
    from fac.review.review import Review
    from fac.review.similar import similar
    from fac.review.suggest import suggest
    from fac.runs.discover import discover
    from fac.upkeep.clean import clean
    from fac.upkeep.doctor import doctor
    from fac.upkeep.status import status
    from fac.upkeep.verify import verify

__all__ = [
    "FacError",
    "Learner",
    "Review",
    "add",
    "audit",
    "clean",
    "discover",
    "doctor",
    "evaluate",
    "export",
    "extract",
    "import_features",
    "init",
    "predict",
    "records",
    "reembed",
    "register",
    "register_method",
    "relink",
    "remove",
    "report",
    "reproduce",
    "score",
    "similar",
    "status",
    "suggest",
    "sweep",
    "verify",
]

_MODULES = {
    "FacError": "fac.core.errors",
    "Learner": "fac.estimator.learner",
    "Review": "fac.review.review",
    "add": "fac.batches.add",
    "audit": "fac.auditing.audit",
    "clean": "fac.upkeep.clean",
    "discover": "fac.runs.discover",
    "doctor": "fac.upkeep.doctor",
    "evaluate": "fac.evaluation.evaluate",
    "export": "fac.exchange.export",
    "extract": "fac.extraction.extract",
    "import_features": "fac.extraction.import_features",
    "init": "fac.project.init",
    "predict": "fac.exchange.predict",
    "records": "fac.exchange.records",
    "reembed": "fac.batches.reembed",
    "register": "fac.methods.registry",
    "register_method": "fac.methods.presets",
    "relink": "fac.batches.relink",
    "remove": "fac.batches.remove",
    "report": "fac.pages.report",
    "reproduce": "fac.experiments.reproduce",
    "score": "fac.evaluation.scoring",
    "similar": "fac.review.similar",
    "status": "fac.upkeep.status",
    "suggest": "fac.review.suggest",
    "sweep": "fac.experiments.sweep",
    "verify": "fac.upkeep.verify",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fac' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
