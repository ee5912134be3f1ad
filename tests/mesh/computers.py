"""A mesh member as tests use it."""

import asyncio

from engine.core.deltas import Started, Text
from engine.core.messages import Message
from engine.core.request import Request
from engine.mesh.mesh import Mesh
from engine.mesh.router import Router
from tests.scripted import until


def asking(text="Hi", **fields):
    return Request(**{"messages": (Message(role="user", content=(text,)),), **fields})


def text_of(deltas):
    return "".join(delta.text for delta in deltas if isinstance(delta, Text))


class Computer:
    def __init__(self, folder, name, models, **options):
        self.folder, self.models = folder, models
        self.mesh = Mesh(folder, name, lambda: self.models, **{"relays": "off", **options})
        self.router = Router(self.mesh)
        self.id = self.mesh.node_id

    @property
    def peers(self):
        return {peer.name: peer for peer in self.mesh.roster.peers}

    @property
    def online(self):
        return {name for name, peer in self.peers.items() if peer.online}

    async def invites(self, *guests, **options):
        """Bring the guests in, and wait until they all see each other."""
        for guest in guests:
            await guest.mesh.join((await self.mesh.invite()).link, **options)
        names = {each.mesh.name for each in (self, *guests)}
        await until(lambda: all(each.online >= names - {each.mesh.name} for each in (self, *guests)))

    async def ask(self, text="Hi", **fields):
        return [delta async for delta in self.router.stream(asking(text, **fields))]

    def start(self, text="Hi", **fields):
        """Ask in the background. The task's `deltas` fill as they arrive."""
        deltas = []

        async def collect():
            async for delta in self.router.stream(asking(text, **fields)):
                deltas.append(delta)  # noqa: PERF401
            return deltas

        task = asyncio.create_task(collect())
        task.deltas = deltas
        return task

    async def who_answers(self, text="Hi", **fields):
        return next(delta for delta in await self.ask(text, **fields) if isinstance(delta, Started))
