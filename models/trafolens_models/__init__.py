"""The models that ship with trafolens: a folder per kind, laid out as a registry version."""
