"""Features and run state on disk, as docs/format.md lays them out."""
