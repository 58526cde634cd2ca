"""Gradient descent in torch, and its losses, for the trainers, clusterers and splitters that learn."""
