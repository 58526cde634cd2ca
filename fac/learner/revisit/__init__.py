"""The stages of the default method, `revisit`, which sorts all the images so far again. Start at `conclude`."""
