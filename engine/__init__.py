"""The headless engine: all state and all work, with no user interface."""
