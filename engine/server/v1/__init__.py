"""The model API: OpenAI's and Anthropic's wire formats over the one `Model` protocol."""

from engine.server.v1.app import v1_app
from engine.server.v1.refusals import refusal

__all__ = ["refusal", "v1_app"]
