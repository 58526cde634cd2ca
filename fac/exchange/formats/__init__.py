"""The files of other tools, going out. Each writer takes the images with their rows, and returns its notes."""
