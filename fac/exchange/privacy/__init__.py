"""What may leave the store in a report, a package, a copy or a model."""
