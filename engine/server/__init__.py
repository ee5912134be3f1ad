"""HTTP: the guard, the two ports, and the `/app`, `/api` and `/v1` routes."""
