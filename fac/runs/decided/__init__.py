"""What people decided in review: the log, the annotations that it adds up to, and the disputes within it."""
