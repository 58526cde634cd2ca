"""A person's corrections: the actions, their log, and the questions that are worth asking."""
