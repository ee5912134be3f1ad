"""Prepares a request for one model."""

from dataclasses import dataclass

import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engine.core.errors import PromptTooLong
from engine.core.messages import Image
from engine.core.request import Request
from engine.inference.formats.constraint import Constraint
from engine.inference.formats.reply import Reply, Spelling
from engine.inference.vocabulary import Tokens, Vocabulary

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass
class Prepared:
    tokens: Tokens
    shared: int
    boundaries: tuple[int, ...]
    images: tuple[tuple[int, Image], ...]
    reply: Reply
    constraint: Constraint | None


class ChatFormat:
    def __init__(self, template: str | None, vocabulary: Vocabulary, limit: int) -> None:
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = environment.from_string(template or CHATML)
        self._vocabulary = vocabulary
        self._limit = limit
        self.has_tools = False

    def prepare(self, request: Request) -> Prepared:
        import re

        vocabulary = self._vocabulary
        messages = [{"role": m.role, "content": m.text} for m in request.messages]
        text = request.prompt
        if request.task != "complete":
            text = self._template.render(messages=messages, add_generation_prompt=True)
        parts = re.split(f"({'|'.join(map(re.escape, vocabulary.controls))})", text)
        ids = [vocabulary.bos] if vocabulary.adds_bos else []
        for index, part in enumerate(parts):
            ids += [vocabulary.controls[part]] if index % 2 else vocabulary.encode(part).tolist()
        if len(ids) >= self._limit and request.task != "count":
            raise PromptTooLong(f"The prompt has {len(ids)} tokens and the context holds {self._limit}.")
        return Prepared(np.array(ids, np.int32), 0, (), (), Reply(Spelling(vocabulary.pieces), None, request.stop), None)
