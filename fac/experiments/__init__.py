"""Sweeps, the papers' tables and the demo."""
