"""The role ``counter``: estimating how many new classes there are."""
