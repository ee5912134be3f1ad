"""The words that every other package speaks: messages, requests, errors and settings."""
