"""The page that shows a run: written to a file by `report`, or served for review."""
