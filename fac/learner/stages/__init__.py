"""The stages of a session, a module each. `fac.learner.pipeline` runs them in order."""
