"""`Learner`: the pipeline on plain arrays, as a scikit-learn estimator."""
