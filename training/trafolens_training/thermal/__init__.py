"""Fitting a unit's thermal model to its measurements."""
