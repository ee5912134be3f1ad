"""HTTP to an attached server. Its errors travel on to peers, so they hold neither its key nor its address."""

import re
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from ssl import SSLContext

import httpx
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from engine.core.errors import BadRequest, ConsoleError, ModelFailed, Overloaded, PromptTooLong, Unsupported

_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|max_model_len", re.IGNORECASE)
# Reading has no limit, since a long prompt is silent for as long as it takes.
_TIMEOUT = httpx.Timeout(None, connect=5)


class _Complaint(BaseModel):
    message: str = Field(
        validation_alias=AliasChoices(AliasPath("error", "message"), "error", "message", "detail")
    )


@cache
def _tls() -> SSLContext:
    return httpx.create_ssl_context()


def base_url(address: str) -> httpx.URL:
    """People type `localhost:11434`, the `/v1` address, or a whole route."""
    address = address.strip()
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
        valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        valid = False
    if not valid:
        raise BadRequest("That is not a server's address. Give one such as http://localhost:11434.")
    if url.userinfo or url.query:
        raise BadRequest("Leave the key out of the server's address, and give it separately.")
    path = re.sub(r"/(chat/completions|models)$", "", url.path.rstrip("/"))
    return url.copy_with(path=path or "/v1", fragment=None)


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError:
        raise ModelFailed("The attached server is not answering. Check that it is running.") from None
    except ValidationError:
        raise ModelFailed(
            "The attached server did not answer as OpenAI's API does. Check its address."
        ) from None


class Server:
    def __init__(self, url: httpx.URL, key: str) -> None:
        if not (key.isascii() and key.isprintable()):
            raise BadRequest("The server's key holds a character that no key has. Copy it again.")
        self._secrets = list(filter(None, [key, url.netloc.decode()]))
        # No proxy and no redirect: the key goes to the address that the owner gave, and nowhere else.
        self._http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=2),
            verify=_tls(),
            trust_env=False,
        )

    async def open(self, route: str, body: Mapping[str, object] | None = None) -> httpx.Response:
        """A successful response whose body is still unread."""
        request = self._http.build_request("GET" if body is None else "POST", route, json=body)
        response = await self._http.send(request, stream=True)
        if not response.is_success:
            raise self.complaint(await response.aread(), response.status_code)
        return response

    def complaint(self, body: bytes, status: int = 500) -> ConsoleError:
        if status in (401, 403):
            # Servers quote part of a wrong key, so their own words are not passed on.
            return ModelFailed("The attached server refused its key. Attach it again with the right one.")
        try:
            said = _Complaint.model_validate_json(body).message
        except ValidationError:
            said = f"HTTP {status}"
        for secret in self._secrets:
            said = said.replace(secret, "…")
        message = f"The attached server said: {said[:500]}"
        if _TOO_LONG.search(said):
            return PromptTooLong(message)
        kinds = {400: BadRequest, 413: BadRequest, 422: BadRequest, 429: Overloaded, 501: Unsupported}
        return kinds.get(status, ModelFailed)(message)

    async def aclose(self) -> None:
        await self._http.aclose()


async def event_data(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """The payload of each server-sent event. httpx's own line reader also splits at U+2028, inside text."""
    pending = bytearray()
    async for chunk in response.aiter_bytes():
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and (data := bytes(line[5:].strip())) not in (b"", b"[DONE]"):
                    yield data
