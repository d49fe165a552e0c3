"""Condition monitoring for power transformers."""
