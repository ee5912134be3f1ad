"""`python -m engine.cli` is the command without its dashboard."""

from engine.cli import build

if __name__ == "__main__":
    build()()
