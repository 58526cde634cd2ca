"""The role ``metric``: the projection in which a session is compared with the known categories."""
