"""How each family of models sets its reasoning apart from its answer."""

from dataclasses import dataclass
from typing import Literal

Place = Literal["start", "thought", "answer"]
"""Where in a reply the prompt leaves the model."""


@dataclass(frozen=True)
class Framing:
    opens: str
    closes: str
    resumes: str = ""
    """Follows `closes`, whatever comes next."""
    to_answer: str = ""
    to_calls: str = ""
    silent: tuple[str, ...] = ()
    """Marks in the answer that are not part of its text."""
    headers: tuple[str, ...] = ()
    """Marks that begin a header, in formats where a reply is several messages."""
    body: str = ""
    """The mark that ends a header."""

    def place_after(self, prompt: str) -> Place:
        ending = prompt[-200:].rstrip()
        if ending.endswith(self.opens.strip()):
            return "thought"
        return "answer" if self.to_answer and ending.endswith(self.to_answer) else "start"


THINK = Framing("<think>\n", "\n</think>\n\n")
_RESPONSE = "<|open|>response<|sep|>", "<|close|>response<|sep|>"

# A template gets the first framing whose opening it writes.
FRAMINGS = {
    "harmony": Framing(
        "<|channel|>analysis<|message|>",
        "<|end|>",
        resumes="<|start|>assistant",
        to_answer="<|channel|>final<|message|>",
        to_calls="<|channel|>commentary ",
        silent=("<|end|>", "<|call|>"),
        headers=("<|start|>", "<|channel|>"),
        body="<|message|>",
    ),
    "muse": Framing(
        " to=self<|message|>",
        "<|eom|>",
        resumes="<|start|>assistant",
        to_answer=" to=user<|message|>",
        to_calls=" to=user<|message|>",
        headers=("<|start|>",),
        body="<|message|>",
    ),
    "gemma4": Framing("<|channel>thought\n", "\n<channel|>"),
    "kimi-k3": Framing(
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|>",
        to_answer=_RESPONSE[0],
        to_calls="".join(_RESPONSE),
        silent=(*_RESPONSE, "<|close|>message<|sep|>"),
    ),
    "mistral": Framing("[THINK]", "[/THINK]"),
    "cohere": Framing("<|START_THINKING|>", "<|END_THINKING|>"),
    "seed": Framing("<seed:think>", "</seed:think>"),
    "minimax": Framing("<mm:think>", "</mm:think>"),
    "hunyuan": Framing("<think:opensource>", "</think:opensource>"),
    "ifm": Framing("<ifm|think>\n", "</ifm|think>"),
    "inkling": Framing("<|content_thinking|>", "<|end_message|>", silent=("<|end_message|>",)),
    "solar": Framing(
        "<|think|>",
        "<|end|>",
        resumes="<|begin|>assistant",
        to_answer="<|content|>",
        to_calls="<|content|>",
        silent=("<|begin|>assistant", "<|content|>", "<|end|>"),
    ),
    "think": THINK,
}
