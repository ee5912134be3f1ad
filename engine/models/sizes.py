"""Byte counts as people read them."""


def readable(size: float) -> str:
    """In powers of ten, like the model pages and most file managers."""
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{max(size, 1e6 if size else 0) / 1e6:.0f} MB"
