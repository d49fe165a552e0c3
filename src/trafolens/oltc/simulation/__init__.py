"""Simulated sound. Its ranges are assumptions: no recording of a real tap changer was available."""
