"""Dissolved gas analysis (DGA)."""
