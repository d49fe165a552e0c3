"""The model registry: immutable versions in files, a pointer to the active one, and hot-loading."""
