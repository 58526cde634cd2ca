"""Changing what a collection holds: adding and removing photos, and following them to a new place or backbone."""
