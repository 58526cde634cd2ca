"""A run on a store: planning it, computing what it lacks, and replaying its sessions with the review log."""
