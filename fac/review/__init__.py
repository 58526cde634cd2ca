"""A person's corrections: the actions, their log, and the questions to ask.

`session` opens a run, `recorder` turns actions into an entry of the log, and `questions` ranks what to ask next.
"""
