"""Ways to show the state: log lines, status, export and the dashboard."""
