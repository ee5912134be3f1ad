"""Reading the files that a person writes, and writing those that only their owner may read."""

import os
from pathlib import Path

from engine.core.errors import BadRequest


def read_toml(path: Path) -> dict[str, object]:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadRequest(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        # "C:\Users" is what a person on Windows types, and TOML reads it as an escape.
        escape = str(error).startswith(("Unescaped", "Invalid hex value"))
        hint = " Put a Windows path in 'single quotes'." if escape else ""
        raise BadRequest(f"Correct {path}, which cannot be read: {error}.{hint}") from None


def write_private(path: Path, text: str) -> None:
    """Write the whole text or leave the old one, whenever the process or the computer stops."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
