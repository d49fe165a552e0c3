"""Inrush currents, and the closing angles that keep them small."""
