"""Running the files in which users register parts of their own. A store never names one: the user does."""

import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from fac.core.digests import digest
from fac.core.errors import FacError, describe_error
from fac.core.types import StrPath
from fac.methods.user_parts.source import unload_edited_modules


def load_plugins(paths: Iterable[StrPath]) -> None:
    for path in (Path(path).resolve() for path in paths):
        if not path.is_file():
            raise FacError(f"the plugin {path} is not a file; give the path of a Python file")
        import cloudpickle

        if str(path.parent) not in sys.path:  # as a script can, it may import the files beside it
            sys.path.append(str(path.parent))
        unload_edited_modules()  # which an earlier call in this process may have imported
        module = ModuleType(f"fac_plugin_{digest(str(path))[:12]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        # A sweep's workers cannot import this module by its name, so they are sent its contents.
        cloudpickle.register_pickle_by_value(module)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except FacError:
            raise
        except Exception as error:  # it is the user's code, and can raise anything
            raise FacError(f"the plugin {path.name} failed with {describe_error(error, str(path))}") from error
