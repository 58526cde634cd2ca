"""One session in; its assignments and the new model out. Earlier sessions' rows are never seen."""
