"""Mesh Console beside llama-server and Ollama, through `/v1`: `python -m benchmarks.serving --help`."""
