"""The role ``clusterer``: dividing the new images into a given number of clusters."""
