"""What all protocols share while they run: leases, retries, history and the one writer."""
