"""One session on arrays: the pipeline, its stages, the model that it carries on, and `Learner`. It sees no file."""
