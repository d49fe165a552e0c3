"""Data sets, training jobs and the model registry, over HTTP."""
