"""Fitting Jiles-Atherton steel to measured loops."""
