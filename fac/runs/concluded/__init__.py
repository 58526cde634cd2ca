"""The state of a run after a session: its own assignments, and those with the review decisions applied."""
