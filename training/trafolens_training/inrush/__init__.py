"""Training closing policies."""
