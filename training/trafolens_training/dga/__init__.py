"""Training the DGA ensemble."""
