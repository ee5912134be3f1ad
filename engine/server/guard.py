"""Decides who a request is from before anything else sees it. It is pure ASGI, so it sees websockets too,
and a response passes through it untouched."""

import re

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.core.errors import ConsoleError, Forbidden, NotFound, Unauthorized
from engine.core.request import OWNER
from engine.server import sign_in
from engine.server.refusals import is_under, refusal

# Any port will do, so that a tunnel may choose its own. DNS rebinding needs a foreign name.
_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_ORIGIN = re.compile(f"http://{_HOST.pattern}", re.IGNORECASE)
_FORWARDING = re.compile(r"forwarded|via|x-forwarded.*|x-real-ip|.*-(client|connecting)-ip|tailscale-.*")
_LOOPBACK_CLIENTS = ("127.0.0.1", "::1")


class Guard:
    def __init__(self, app: ASGIApp, credentials: sign_in.SignIn, api_port: int) -> None:
        self._app = app
        self._api_port = api_port
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            try:
                self._admit(scope, Headers(scope=scope))
            except ConsoleError as error:
                await refusal(scope, error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        _check_host_and_origin(headers)
        if scope["server"][1] == self._api_port and not is_under(scope["path"], "/v1"):
            raise NotFound("This port serves /v1 alone. Put /v1 at the end of the client's base URL.")
        if scope["path"] == sign_in.PATH and scope.get("method") == "GET":
            return
        if is_under(scope["path"], "/v1"):
            if not (_is_direct(scope, headers) or self._is_owner(headers)):
                raise Unauthorized("A forwarded request needs the owner's token. Send it as a Bearer token.")
        elif not self._is_owner(headers):
            raise Unauthorized(
                "You are not signed in. Run `mesh-console open`, or send the owner's token as a Bearer token."
            )
        scope["caller"] = OWNER

    def _is_owner(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return (
            (scheme.lower() == "bearer" and self._credentials.is_token(token.strip()))
            or self._credentials.is_token(headers.get("x-api-key", ""))
            or self._credentials.is_cookie(
                cookie_parser(headers.get("cookie", "")).get(self._credentials.cookie_name, "")
            )
        )


def _check_host_and_origin(headers: Headers) -> None:
    host = _HOST.fullmatch(",".join(headers.getlist("host")))
    if not host:
        raise Forbidden("Mesh Console does not answer to that host name. Use 127.0.0.1 or localhost.")
    for claimed in headers.getlist("origin"):
        origin = _ORIGIN.fullmatch(claimed)
        if not origin or origin[1] != host[1]:
            raise Forbidden("Another web page may not use Mesh Console. Use its own dashboard.")


def _is_direct(scope: Scope, headers: Headers) -> bool:
    client = scope.get("client")
    return bool(client and client[0] in _LOOPBACK_CLIENTS) and not any(map(_FORWARDING.fullmatch, headers))
