"""Writes results out as tables, folders, other tools' files and portable models."""
