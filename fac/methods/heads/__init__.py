"""The role ``head``: the classifier over all categories so far."""
