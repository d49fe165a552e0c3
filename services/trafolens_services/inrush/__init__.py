"""Inrush simulation and closing advice over HTTP."""
