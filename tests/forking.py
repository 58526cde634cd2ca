"""Processes that start at once, being forked from one that has loaded the libraries. Python allows one such list."""

import multiprocessing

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
