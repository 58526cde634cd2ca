"""Features and run state on disk, as docs/reference/format.md lays them out."""
