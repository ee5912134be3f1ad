"""The routes for loaded models and the library."""

import asyncio

from fastapi import APIRouter

from engine.core.errors import Conflict
from engine.models.diagnose import Option, assess
from engine.models.entries import LocalModel, SearchHit, Usage
from engine.server import bodies
from engine.services.engine import Engine
from engine.services.views import MeshModel


def model_routes(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/models")
    async def models() -> list[MeshModel]:
        """The models that can answer now, each with the `nodes` that hold it."""
        return await engine.membership.models()

    @routes.post("/models/load")
    async def load(body: bodies.Load) -> MeshModel:
        """Load a model beside the others, downloading it if need be, and answer once it is ready."""
        if body.split:
            raise Conflict("No member lends memory, so the model cannot be split. Load it without `split`.")
        return await engine.node.load(body.model)

    @routes.post("/models/unload", status_code=204)
    async def unload(body: bodies.NamedModel) -> None:
        """Unload a model, by its name."""
        await engine.hosting.unload(body.model)

    @routes.post("/models/attach", status_code=204)
    async def attach(body: bodies.Attach) -> None:
        """Offer the models of a running OpenAI-compatible server as this computer's."""
        await engine.node.attach(body.url, body.key, body.context)

    @routes.get("/library")
    async def library() -> list[LocalModel]:
        """The models on this computer's disk."""
        return await asyncio.to_thread(engine.library.list)

    @routes.get("/library/usage")
    async def usage() -> Usage:
        """The disk space that models take, and the downloads that are paused."""
        return await asyncio.to_thread(engine.library.usage)

    @routes.post("/library/search")
    async def search(body: bodies.Search) -> list[SearchHit]:
        """Search Hugging Face for models."""
        return await engine.library.search(body.text)

    @routes.post("/library/assess")
    async def assessment(body: bodies.NamedModel) -> Option:
        """How well a model would fit, without downloading it."""
        return await assess(engine.library, body.model)

    @routes.post("/library/remove", status_code=204)
    async def remove(body: bodies.NamedModel) -> None:
        """Delete a model that is not loaded."""
        await engine.hosting.remove(body.model)

    return routes
