"""The browser interface: a view of the engine, which owns all state."""
