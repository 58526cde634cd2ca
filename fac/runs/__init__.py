"""Runs: what a method concludes from a store's images and from the review log.

The images (fac.store) and the log are facts. All else follows from those two, and can be computed again:

    images --> computing/ --> result files --> OwnAssignments --+
                   ^                                            +--> reconcile --> Assignments
                   |          review log ----> Annotations -----+                       |
                   +-------------------- before each later session ---------------------+

decided/    What people decided, in terms of images and classes. It knows nothing of a run's categories.
concluded/  The run's own assignments, and those with the decisions applied. `History` holds both.
computing/  Plans a run's sessions, and computes those that the store lacks.

`discover` is the entry for computing a run, and `FinishedRun` for reading one.
"""
