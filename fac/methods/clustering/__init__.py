"""The role ``clusterer``: dividing the new images among so many clusters."""
