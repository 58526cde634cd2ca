"""Results going out: tables, folders, features and portable models, for a run's photos or for new ones."""
