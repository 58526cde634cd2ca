"""Fixtures that are slow to build, and are built once for all the tests that use them."""

import os
import shutil
from functools import wraps
from pathlib import Path


def built_once(build):
    """Decorate a fixture that fills the folder of `cli` and returns that.

    A store holds its photos' full paths. So each later test gets a fresh copy in the same place, and moves there.
    """
    places = {}

    @wraps(build)
    def restore(cli, **fixtures):
        variant = getattr(fixtures.get("request"), "param", None)
        if place := places.get(variant):
            shutil.rmtree(place)
            shutil.copytree(f"{place}-{build.__name__}", place, symlinks=True)
            os.chdir(place)
        else:
            build(cli, **fixtures)
            places[variant] = Path.cwd()
            shutil.copytree(Path.cwd(), f"{Path.cwd()}-{build.__name__}", symlinks=True)
        return cli

    return restore
