"""Matching categories to true classes, and the papers' metrics."""
