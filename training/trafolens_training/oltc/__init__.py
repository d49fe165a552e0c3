"""Training the tap-changer CNN."""
