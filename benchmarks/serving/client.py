"""Sends chats to a server as a streaming client does, and writes the text for them."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from benchmarks.serving.servers import Server

Chat = list[dict[str, str]]

_SUBJECTS = "cook,baker,teacher,driver,neighbour,doctor,farmer,painter,student,guard,pilot,tailor"
_VERBS = "found,moved,painted,sold,cleaned,repaired,borrowed,counted,lost,carried,opened,measured"
_KINDS = "red,old,heavy,small,wooden,broken,spare,new,empty,round,wet,second"
_THINGS = "ladder,basket,window,bicycle,kettle,blanket,letter,fence,lamp,table,boat,clock"
_PLACES = "kitchen,garden,market,station,cellar,school,harbour,library,park,office,barn,hall"
_WHENS = "today,on Monday,last week,at noon,in March,before dinner,after the storm,at dawn"


@dataclass
class Reply:
    text: str = ""
    times: list[float] = field(default_factory=list)
    """When each piece of text came, in seconds from sending."""

    @property
    def longest_pause(self) -> float:
        return max(later - earlier for earlier, later in pairwise(self.times))


class Client:
    def __init__(self, server: Server, seed: int, count_tokens: Callable[[str], int]) -> None:
        self.server = server
        self.tokens = 0
        """All that the server says it has written."""
        self._random = random.Random(seed)
        self._count_tokens = count_tokens

    def prose(self, tokens: int) -> str:
        """Different at each call from its first words on, and the same for every server."""
        words = [f"Note {self._random.randrange(1000)}:"]
        while len(words) < tokens:
            lists = _SUBJECTS, _VERBS, _KINDS, _THINGS, _PLACES, _WHENS
            picks = (self._random.choice(options.split(",")) for options in lists)
            words += "The {} {} the {} {} in the {} {}.".format(*picks).split()
        del words[tokens:]
        while (excess := self._count_tokens(" ".join(words)) - tokens) > 0:
            del words[-max(1, excess // 2) :]
        return " ".join(words)

    def question(self, tokens: int = 30) -> str:
        return f"{self.prose(tokens - 10)}. Write a very long story about this day."

    async def ask(self, chat: Chat, tokens: int, reply: Reply | None = None, **options: object) -> Reply:
        """Add the server's answer to the chat."""
        reply = reply or Reply()
        body = {
            "model": self.server.model_name,
            "messages": chat,
            "max_tokens": tokens,
            "ignore_eos": True,
            "temperature": 0.8,
            "top_p": 0.95,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        began = time.perf_counter()
        async for event in _events(self.server.port, json.dumps(body | options).encode()):
            if "error" in event:
                raise RuntimeError(f"{self.server.name}: {event['error']}")
            self.tokens += (event.get("usage") or {}).get("completion_tokens", 0)
            for choice in event.get("choices") or ():
                if choice["delta"].get("content") or choice.get("finish_reason"):
                    reply.text += choice["delta"].get("content") or ""
                    reply.times.append(time.perf_counter() - began)
        chat.append({"role": "assistant", "content": reply.text})
        return reply


async def _events(port: int, body: bytes) -> AsyncIterator[dict[str, Any]]:
    """A client shares the cores with the model, and an HTTP library's work for each token would slow it."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        headers = f"Host: 127.0.0.1:{port}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"POST /v1/chat/completions HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
        if b" 200 " not in (head := await reader.readuntil(b"\r\n\r\n")):
            raise RuntimeError(head + await reader.read(1000))
        rest = b""
        while size := int(await reader.readline(), 16):
            *lines, rest = (rest + (await reader.readexactly(size + 2))[:-2]).split(b"\n")
            for line in lines:
                if line.startswith(b"data: {"):
                    yield json.loads(line[5:])


def opening(system: str, question: str) -> Chat:
    return [{"role": "system", "content": system}, user(question)]


def user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}
