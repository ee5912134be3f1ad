"""Runs a model on this computer, in a supervised worker process."""
