"""Writes the files of other tools. Each writer takes results, and returns those that it wrote, with notes."""
