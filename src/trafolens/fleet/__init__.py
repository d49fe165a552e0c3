"""The fleet in the database: its history, assessments, alerts and webhooks."""
