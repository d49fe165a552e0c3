"""A module for each protocol. Its `run` serves one connection, and returns only when it is told to stop."""
