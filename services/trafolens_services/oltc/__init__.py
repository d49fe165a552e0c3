"""Tap-changer sound over HTTP."""
