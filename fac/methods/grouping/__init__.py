"""The role ``grouper``: which images count as one."""
