"""Pictures, through tiny random projectors of the two kinds that the catalog's models have."""

import io

import numpy as np
import pytest
from gguf import GGUFWriter
from PIL import Image as Pillow

from engine.core.deltas import Logprobs
from engine.core.errors import BadRequest, PromptTooLong, TooLarge, Unsupported
from engine.core.messages import Image, Message
from engine.core.request import Request, Sampling
from engine.inference.local import LocalModel

WIDTH = 32
LAYER = {
    "ln1": (WIDTH,),
    "ln2": (WIDTH,),
    "attn_out": (WIDTH, WIDTH),
    "ffn_up": (64, WIDTH),
    "ffn_down": (WIDTH, 64),
}
PROJECTORS = {
    # Gemma's picture has a position for each cell, and its cells see one another.
    "gemma3": {
        **{f"v.blk.0.attn_{part}.weight": (WIDTH, WIDTH) for part in "qkv"},
        "mm.input_projection.weight": (WIDTH, 64),
        "mm.soft_emb_norm.weight": (WIDTH,),
    },
    # Qwen's has fewer positions than cells, and as many cells as its size asks for.
    "qwen3vl_merger": {
        "v.patch_embd.weight.1": (WIDTH, 3, 8, 8),
        "v.blk.0.attn_qkv.weight": (3 * WIDTH, WIDTH),
        "v.blk.0.attn_qkv.bias": (3 * WIDTH,),
        "mm.0.weight": (64, 4 * WIDTH),
        "mm.0.bias": (64,),
        "mm.2.weight": (64, 64),
        "mm.2.bias": (64,),
    },
}


def write_projector(path, kind):
    writer = GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", kind)
    writer.add_bool("clip.has_vision_encoder", True)
    sizes = {"embedding_length": WIDTH, "feed_forward_length": 64, "block_count": 1, "projection_dim": 64}
    for name, value in (sizes | {"attention.head_count": 2, "image_size": 128, "patch_size": 8}).items():
        writer.add_uint32(f"clip.vision.{name}", value)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    writer.add_array("clip.vision.image_mean", [0.5] * 3)
    writer.add_array("clip.vision.image_std", [0.5] * 3)
    tensors = {f"v.blk.0.{name}.weight": size for name, size in LAYER.items()} | PROJECTORS[kind]
    tensors |= {"v.patch_embd.weight": (WIDTH, 3, 8, 8), "v.patch_embd.bias": (WIDTH,)}
    random = np.random.default_rng(0)
    for name, size in (tensors | {"v.position_embd.weight": (256, WIDTH)}).items():
        writer.add_tensor(name, random.normal(0, 0.2, size).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def noise(seed):
    return Pillow.fromarray(np.random.default_rng(seed).integers(0, 256, (96, 128, 3), np.uint8))


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return Image(data=file.getvalue(), media_type=f"image/{kind.lower()}")


@pytest.fixture
async def start(tiny_models, tmp_path):
    models = []

    async def start(kind="window", projector="gemma3"):
        file = projector and write_projector(tmp_path / f"{len(models)}.gguf", projector)
        log = tmp_path / "log"
        models.append(
            await LocalModel.start("tiny", tiny_models[kind], file, context=2048, threads=1, log_path=log)
        )
        return models[-1]

    yield start
    for model in models:
        await model.close()


async def look(model, *turns, seed=None):
    """The likeliest tokens' log probabilities over a short answer, and how much came from the cache."""
    roles = ["user", "assistant"] * len(turns)
    messages = tuple(Message(role=role, content=turn) for role, turn in zip(roles, turns, strict=False))
    sampling = Sampling(temperature=0, logit_bias={70: 100}, seed=seed)
    request = Request(messages=messages, max_tokens=12, logprobs=5, sampling=sampling)
    deltas = [delta async for delta in model.stream(request)]
    figures = [[top.logprob for top in delta.top] for delta in deltas if isinstance(delta, Logprobs)]
    return np.array(figures), deltas[-1].usage


@pytest.mark.parametrize(("kind", "projector"), [("window", "gemma3"), ("hybrid", "qwen3vl_merger")])
async def test_a_picture_reaches_the_model_and_is_cached_like_text(start, kind, projector):
    model, cold = await start(kind, projector), await start(kind, projector)
    assert model.info.images
    first = ("Look: ", encoded(noise(1)), "What?")
    one, usage = await look(model, first)
    other, _ = await look(model, ("Look: ", encoded(noise(2)), "What?"))
    assert np.abs(one - other).max() > 0.05
    chat = first, ("A cat.",), (encoded(noise(3)), "And?")
    continued, later = await look(model, *chat)
    assert later.cached_tokens >= usage.prompt_tokens - 20
    np.testing.assert_allclose(continued, (await look(cold, *chat))[0], atol=0.02)
    assert np.array_equal((await look(model, *chat, seed=1))[0], (await look(model, *chat, seed=1))[0])


async def test_a_picture_is_seen_upright_and_on_white_in_any_format(start):
    model = await start()
    turned = Pillow.Exif()
    turned[0x0112] = 6
    forms = [
        (noise(1), encoded(noise(1), "WEBP", lossless=True)),
        (noise(1), encoded(noise(1).rotate(90, expand=True), exif=turned)),
        (Pillow.new("RGB", (64, 64), "white"), encoded(Pillow.new("RGBA", (64, 64)))),
    ]
    for plain, saved in forms:
        expected = (await look(model, (encoded(plain),)))[0]
        np.testing.assert_allclose((await look(model, (saved,)))[0], expected, atol=0.01)


async def test_pictures_that_cannot_be_used_are_refused_and_the_model_goes_on(start):
    model = await start()
    good = encoded(noise(1))
    with pytest.raises(BadRequest, match="could not be read"):
        await look(model, (Image(data=good.data[:200], media_type="image/png"),))
    with pytest.raises(TooLarge, match="megapixels"):
        await look(model, (encoded(Pillow.new("1", (9000, 9000))),))
    with pytest.raises(PromptTooLong, match="2048"):
        await look(model, (good,) * 60)
    assert len((await look(model, (good,)))[0]) == 12


async def test_a_model_with_no_projector_refuses_pictures(start):
    with pytest.raises(Unsupported, match="cannot see"):
        await look(await start(projector=None), (encoded(noise(1)),))
