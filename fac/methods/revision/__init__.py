"""Revisers: looking at earlier rows again, to found, divide and join categories."""
