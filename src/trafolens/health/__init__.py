"""The health index and the maintenance plan."""
