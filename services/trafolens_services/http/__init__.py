"""The HTTP plumbing that every service shares."""
