"""The stages of the other methods, which sort a batch against the statistics of the sessions before it."""
