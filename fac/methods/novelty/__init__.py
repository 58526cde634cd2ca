"""The role ``splitter``: telling images of new classes from those of known ones."""
