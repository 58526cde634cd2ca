"""The parts of ``fit_networks.py``."""
