"""Fixed cameras: telling their frames from other photos, and finding the animal in each. It needs no backbone."""
