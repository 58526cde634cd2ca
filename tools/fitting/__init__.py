"""The parts of ``fit_networks.py``, and the probes that every fitting script records."""
