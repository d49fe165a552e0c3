"""Assets, their history and health, alerts and the dashboard, over HTTP."""
