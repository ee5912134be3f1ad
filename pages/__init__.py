"""One script for each page of the dashboard."""
