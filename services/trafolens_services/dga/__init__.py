"""Dissolved gas diagnosis over HTTP."""
