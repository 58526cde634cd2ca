"""Continual category discovery: sort batches of photos into known and new categories.

``__init__.pyi`` lists the public API. Each name is imported on first use, which keeps ``import fac`` and
``fac --help`` quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name != "__version__"]
