"""Reads the plant's systems, and gives points back."""
