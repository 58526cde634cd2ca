"""A user's project folder: ``fac.toml``, the split that `init` cuts, and plugins."""
