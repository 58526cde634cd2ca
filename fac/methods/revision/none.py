"""The reviser of the methods that keep statistics only."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class NoRevision:
    """No earlier row is looked at again."""
