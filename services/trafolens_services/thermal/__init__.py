"""Temperatures, overload, insulation life and infrared findings over HTTP."""
