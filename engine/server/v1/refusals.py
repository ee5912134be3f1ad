"""An error in the shape that each dialect's clients read."""

from starlette.responses import Response
from starlette.types import Scope

from engine.core.errors import ConsoleError, Overloaded, PromptTooLong
from engine.server.v1.wire import Json, JsonResponse

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}


def _type(error: ConsoleError, server_fault: str) -> str:
    return server_fault if error.status >= 500 else _TYPES.get(error.status, "invalid_request_error")


def openai_error(error: ConsoleError) -> Json:
    kind = _type(error, "server_error")
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.code}}


def anthropic_error(error: ConsoleError) -> Json:
    # Claude Code compacts its conversation when it sees these words.
    message = f"prompt is too long: {error}" if isinstance(error, PromptTooLong) else str(error)
    return {"type": "error", "error": {"type": _type(error, "api_error"), "message": message}}


def error_body(scope: Scope, error: ConsoleError) -> Json:
    anthropic = scope["path"].startswith("/v1/messages") or b"anthropic-version" in dict(scope["headers"])
    return anthropic_error(error) if anthropic else openai_error(error)


def refusal(scope: Scope, error: ConsoleError) -> Response:
    """The HTTP response for an error, in the dialect of the request."""
    headers = {"Retry-After": "1"} if isinstance(error, Overloaded) else {}
    return JsonResponse(error_body(scope, error), error.status, headers)
