"""The parts of a message: text, and pictures that came inside the request."""

import binascii
from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator, Field

from engine.core.errors import BadRequest, Unsupported
from engine.core.messages import Image
from engine.server.v1.wire import Items, Wire, listed

NO_FETCHING = "Mesh Console never fetches a link. Send the picture itself, as base64."


def as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _as_texts(texts: object) -> object:
    if isinstance(texts, list) and texts and isinstance(texts[0], int | list):
        raise Unsupported("Token numbers differ from model to model. Send the text itself.")
    return listed(texts)


Texts = Annotated[Items[str], Field(min_length=1), BeforeValidator(_as_texts)]


def unreadable(kind: str) -> Unsupported:
    return Unsupported(f"Content of type {kind[:64]!r} cannot be read. Send text or a picture.")


def decode_image(media_type: str, encoded: str) -> Image:
    if not media_type.lower().startswith("image/"):
        raise BadRequest("A picture needs a media type such as image/png. Add it and try again.")
    try:
        # The `base64` command wraps its lines.
        data = binascii.a2b_base64("".join(encoded.split()), strict_mode=True)
    except ValueError:
        data = b""
    if not data:
        raise BadRequest("A picture is empty or is not valid base64. Encode it again.")
    return Image(data=data, media_type=media_type.lower())


class ImageUrl(Wire):
    url: str

    def image(self) -> Image:
        header, _, encoded = self.url.partition(",")
        if not (header.startswith("data:") and header.endswith(";base64")):
            raise BadRequest(NO_FETCHING)
        return decode_image(header.removeprefix("data:").partition(";")[0], encoded)


class Part(Wire):
    """A content part of chat completions or of responses."""

    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    image_url: Annotated[
        ImageUrl | None, BeforeValidator(lambda url: {"url": url} if isinstance(url, str) else url)
    ] = None

    def content(self) -> str | Image:
        if self.type in ("image_url", "input_image"):
            if self.image_url is None:
                raise BadRequest(NO_FETCHING)
            return self.image_url.image()
        text = self.refusal if self.text is None else self.text
        if text is None:
            raise unreadable(self.type)
        return text


Parts = Annotated[Items[Part], BeforeValidator(as_parts)]


def content_of(parts: Iterable[Part]) -> tuple[str | Image, ...]:
    return tuple(content for part in parts if (content := part.content()) != "")
