"""Turn any exception into one that a person can be shown."""

import errno
import logging

from engine.core.errors import ConsoleError, DiskFull

_log = logging.getLogger(__name__)


def explain(error: Exception) -> ConsoleError:
    """A fault of our own goes to the log, with its traceback."""
    if isinstance(error, ConsoleError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFull("The disk is full. Free some space and try again.")
    if isinstance(error, OSError) and error.filename:
        return ConsoleError(f"{error.filename} cannot be used ({error.strerror}). Check it and try again.")
    _log.error("Unexpected failure", exc_info=error)
    return ConsoleError(
        "Mesh Console met a fault of its own. Try again, and if it repeats, report it with logs/console.log "
        "from its home folder."
    )
