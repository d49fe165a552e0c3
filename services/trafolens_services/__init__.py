"""The HTTP services, the plumbing that they share, and the command line."""
