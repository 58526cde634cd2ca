"""What the protocols hand to the parts: rows to cluster, images to train on, and the categories' subclusters."""
