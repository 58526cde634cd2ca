"""Processes that start at once, being forked from one that has loaded the libraries. Python allows one such list."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

from fac.cli import main

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "pytest",
        "fac.cli",
        "fac.extraction.encoders",
        "fac.extraction.adaptation",
        "torch._dynamo",
        "fac.extraction.extract",
        "fac.experiments.sweep",
        "fac.pages.server",
        "fac.review_api",
        "sklearn.manifold",
        "scipy.optimize",
        "matplotlib.figure",
        "matplotlib.backends.backend_pdf",
    ]
)


def run_elsewhere(*words, **variables):
    """The exit status and all output of a command, in a process that knows nothing of this one's plugins."""
    with ProcessPoolExecutor(1, processes) as pool:
        return pool.submit(_run, [str(word) for word in words], variables).result()


def _run(words, variables):
    os.environ.update(variables)
    with redirect_stdout(StringIO()) as output, redirect_stderr(output):
        return main(words), output.getvalue()
