"""What the server needs of a dashboard, which the engine itself never imports."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from starlette.types import Receive, Scope, Send


class Ui(Protocol):
    """An ASGI app that gets every path that is not the engine's."""

    def lifespan(self) -> Callable[[object], AbstractAsyncContextManager[None]]: ...

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...
