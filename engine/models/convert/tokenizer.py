"""Carries tokenizer.json into a GGUF file, if llama.cpp cuts text the same way."""

import re

from gguf import GGUFWriter, TokenType
from pydantic import Field, NonNegativeInt

from engine.core.frozen import Frozen
from engine.models.convert.checkpoint import Checkpoint, cannot_convert, damaged

_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
# llama.cpp has a fixed set of splitting rules, chosen by name. A wrong name still loads, and quietly
# feeds the model tokens that it was never trained on. The flag says that known words skip the merges.
_SPLITTERS = {
    (("bytes in words",), False): "gpt-2",
    (("single digits", "bytes in words"), False): "smollm",
    ((_LLAMA3_WORDS, "bytes"), True): "llama-bpe",
}


class _Piece(Frozen):
    id: str


class _Step(Frozen):
    """One stage of a tokenizer, or a sequence of them."""

    type: str
    normalizers: list["_Step"] = Field(default_factory=list)
    pretokenizers: list["_Step"] = Field(default_factory=list)
    processors: list["_Step"] = Field(default_factory=list)
    pattern: dict[str, str] = Field(default_factory=dict)
    behavior: str = ""
    invert: bool = False
    individual_digits: bool = False
    add_prefix_space: bool = False
    use_regex: bool = True
    lowercase: bool = True
    strip_accents: bool | None = None
    single: list[dict[str, _Piece]] = Field(default_factory=list)

    def rule(self) -> str:
        if self.type == "ByteLevel" and not self.add_prefix_space:
            return "bytes in words" if self.use_regex else "bytes"
        if self.type == "Digits" and self.individual_digits:
            return "single digits"
        if self.type == "Split" and self.behavior == "Isolated" and not self.invert:
            return self.pattern.get("Regex", self.type)
        return self.type


class _Added(Frozen):
    id: NonNegativeInt
    content: str
    special: bool = False


class _Model(Frozen):
    type: str
    vocab: dict[str, NonNegativeInt] | list[tuple[str, float]]
    merges: list[str | tuple[str, str]] = Field(default_factory=list)
    byte_fallback: bool = False
    ignore_merges: bool = False


class _File(Frozen):
    model: _Model
    added_tokens: list[_Added] = Field(default_factory=list)
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    post_processor: _Step | None = None


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint, size: int) -> None:
        """`size` is the number of embeddings. Those that no token uses get a filler."""
        self._file = file = checkpoint.read("tokenizer.json", _File)
        if isinstance(file.model.vocab, list):
            raise cannot_convert(f"its tokenizer is of the {file.model.type} kind")
        self.ids = file.model.vocab | {added.content: added.id for added in file.added_tokens}
        if max(self.ids.values(), default=size) >= size:
            raise damaged("tokenizer.json", "does not match its weights")
        self._tokens = [f"[PAD{index}]" for index in range(size)]
        self._types = [TokenType.UNUSED] * size
        for text, index in self.ids.items():
            self._tokens[index], self._types[index] = text, TokenType.NORMAL
        for added in file.added_tokens:
            self._types[added.id] = TokenType.CONTROL if added.special else TokenType.USER_DEFINED

    @property
    def frame(self) -> tuple[int | None, int | None]:
        """The tokens that go before and after every text."""
        for step in _flatten(self._file.post_processor):
            if step.single:
                first, last = (piece.get("SpecialToken") for piece in (step.single[0], step.single[-1]))
                return self.ids.get(first.id) if first else None, self.ids.get(last.id) if last else None
        return None, None

    def write_bpe(self, writer: GGUFWriter) -> None:
        model = self._file.model
        normalizers = [step.type for step in _flatten(self._file.normalizer)]
        rules = tuple(step.rule() for step in _flatten(self._file.pre_tokenizer))
        splitter = _SPLITTERS.get((rules, model.ignore_merges))
        merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in model.merges]
        if model.type == "BPE" and splitter and not normalizers:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre(splitter)
            writer.add_token_merges(merges)
            self._write(writer, self._tokens, self._types)
        elif model.byte_fallback and not rules and normalizers == ["Prepend", "Replace"]:
            self._write_sentencepiece(writer, merges)
        else:
            raise cannot_convert("its tokenizer cuts text by rules that are not known here")

    def _write_sentencepiece(self, writer: GGUFWriter, merges: list[str]) -> None:
        # llama.cpp joins the pair whose result scores highest, so a score stands for a merge's rank.
        scores = {merge.replace(" ", ""): -float(rank) for rank, merge in reversed(list(enumerate(merges)))}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([scores.get(token, -1e9) for token in self._tokens])
        types = [
            TokenType.BYTE if re.fullmatch("<0x[0-9A-F]{2}>", token) else kind
            for token, kind in zip(self._tokens, self._types, strict=True)
        ]
        self._write(writer, self._tokens, types)

    def write_wordpiece(self, writer: GGUFWriter, spare: int) -> None:
        """`spare` more tokens follow the real ones, and no text ever turns into them."""
        normalizer = self._file.normalizer
        first, last = self.frame
        unknown = self.ids.get("[UNK]")
        known = self._file.model.type == "WordPiece" and normalizer and normalizer.type == "BertNormalizer"
        if not known or normalizer is None or first is None or last is None or unknown is None:
            raise cannot_convert("its tokenizer is not BERT's usual one")
        writer.add_tokenizer_model("bert")
        writer.add_bos_token_id(first)
        writer.add_sep_token_id(last)
        writer.add_eos_token_id(last)
        writer.add_unk_token_id(unknown)
        writer.add_bool("tokenizer.ggml.normalizer.lowercase", normalizer.lowercase)
        if normalizer.strip_accents is not None:
            writer.add_bool("tokenizer.ggml.normalizer.strip_accents", normalizer.strip_accents)
        # BERT marks the pieces that continue a word, and llama.cpp those that start one.
        tokens = [
            token if kind != TokenType.NORMAL else token[2:] if token.startswith("##") else f"▁{token}"
            for token, kind in zip(self._tokens, self._types, strict=True)
        ]
        tokens += [f"[{index}]" for index in range(spare)]
        self._write(writer, tokens, self._types + [TokenType.UNUSED] * spare)

    @staticmethod
    def _write(writer: GGUFWriter, tokens: list[str], types: list[TokenType]) -> None:
        writer.add_token_list(tokens)
        writer.add_token_types([kind.value for kind in types])


def _flatten(step: _Step | None) -> list[_Step]:
    if step is None or step.type != "Sequence":
        return [step] if step else []
    return [
        leaf for inner in step.normalizers + step.pretokenizers + step.processors for leaf in _flatten(inner)
    ]
