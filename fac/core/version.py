"""The version of fac, which results record."""

__version__ = "0.3.0"
