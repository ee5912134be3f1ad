"""The ASGI app behind both ports."""

from collections.abc import Callable

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.core.errors import BadRequest, ConsoleError, NotFound, TooLarge
from engine.server import bodies
from engine.server.chat_routes import chat_routes
from engine.server.guard import Guard
from engine.server.mesh_routes import mesh_routes
from engine.server.model_routes import model_routes
from engine.server.node_routes import node_routes
from engine.server.owner_routes import owner_routes
from engine.server.refusals import is_under, refusal
from engine.server.sign_in import SignIn
from engine.server.ui import Ui
from engine.server.v1 import v1_app
from engine.server.v1.app import WrongMethod
from engine.services.engine import Engine
from engine.services.failures import explain

_TOO_LARGE = f"A request may have {bodies.MAX_BYTES >> 20} MiB at most. Send less."
_NOT_JSON = "The body is not a JSON object. Send one, with `Content-Type: application/json`."


def all_routes(engine: Engine, credentials: SignIn, quit_: Callable[[], None]) -> list[APIRouter]:
    parts = (node_routes, mesh_routes, model_routes, chat_routes)
    return [*(part(engine) for part in parts), owner_routes(credentials, quit_)]


def build_app(
    engine: Engine, credentials: SignIn, api_port: int, ui: Ui | None, quit_: Callable[[], None]
) -> ASGIApp:
    models = v1_app(engine.answering, engine.answering.models)
    api = FastAPI(
        title="Mesh Console",
        lifespan=ui.lifespan() if ui else None,
        openapi_url="/app/openapi.json",
        docs_url=None,
        redoc_url=None,
        max_body_size=bodies.MAX_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (ConsoleError, OSError, RequestValidationError, HTTPException, Exception), _refuse
        ),
    )
    for routes in all_routes(engine, credentials, quit_):
        api.include_router(routes)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        """`/v1` passes no router or middleware, and the dashboard gets whatever is not the engine's."""
        path = scope.get("path", "")
        if scope["type"] == "lifespan":
            await api(scope, receive, send)
        elif is_under(path, "/v1"):
            await models(scope, receive, send)
        elif ui and not _is_engine_path(path):
            await ui(scope, receive, send)
        elif int(dict(scope["headers"]).get(b"content-length", 0)) > bodies.MAX_BYTES:
            # FastAPI would refuse it too, but not in JSON.
            await refusal(scope, TooLarge(_TOO_LARGE))(scope, receive, send)
        else:
            await api(scope, receive, send)

    return Guard(dispatch, credentials, api_port)


def _is_engine_path(path: str) -> bool:
    # Streamlit keeps a dashboard's own files under /app/static.
    return is_under(path, "/api") or (is_under(path, "/app") and not is_under(path, "/app/static"))


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(request.scope, _explained(error))


def _explained(error: Exception) -> ConsoleError:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if len(first["loc"]) == 1 or first["type"] == "json_invalid":
            return BadRequest(_NOT_JSON)
        return BadRequest(f"Correct `{first['loc'][-1]}`: {first['msg']}.")
    if isinstance(error, HTTPException):
        return {
            404: NotFound("There is no such route. /app/openapi.json lists them."),
            405: WrongMethod("This route takes another method. /app/openapi.json lists them."),
            413: TooLarge(_TOO_LARGE),
        }.get(error.status_code, BadRequest(_NOT_JSON))
    return explain(error)
