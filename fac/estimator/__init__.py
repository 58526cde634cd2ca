"""The pipeline on plain arrays: `Learner`, and `DiscoveryClassifier` for scikit-learn's tools."""
