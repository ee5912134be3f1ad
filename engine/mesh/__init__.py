"""Computers that trust each other: who is in, who is up, and who answers a request."""
