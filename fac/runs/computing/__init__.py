"""Planning the sessions of a run, and computing those that the store lacks."""
