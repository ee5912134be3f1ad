import os
import sys
import time

import pytest

from engine.core.request import Caller
from engine.inference import disk
from tests.inference.rig import Counting, Rig, text

CHAT = text(1, 500)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


def run_once(folder, prompt=CHAT, **options):
    rig = Rig(Counting(), folder)
    job = rig.answer(prompt, **options)
    rig.stop()
    return job


def test_a_chat_resumes_after_a_restart_from_one_private_file(folder):
    run_once(folder, chat="a")
    assert run_once(folder, CHAT + text(2, 200), chat="a").cached == 500
    (file,) = folder.iterdir()
    assert sys.platform == "win32" or file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kind", ["peer", "key", "chat_app"])
def test_nobody_elses_prompt_reaches_the_disk(folder, kind):
    rig = Rig(Counting(size=600), folder)
    for number in range(3):
        rig.answer(text(number, 500), caller=Caller(kind=kind, id="x"), shared=200)
    rig.stop()
    assert not list(folder.glob("*"))


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:20], lambda data: data[:-1], lambda data: data[:-9] + b"x" * 9],
)
def test_a_damaged_file_is_a_miss_and_is_replaced(folder, damage):
    run_once(folder)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert run_once(folder).cached == 0
    assert run_once(folder).cached == 499


def test_a_cache_that_cannot_be_written_costs_no_answer(folder):
    folder.write_text("a file where the folder should be")
    assert run_once(folder).length == 501


def test_deleting_a_chat_deletes_its_cache_even_while_it_is_being_answered(folder):
    run_once(folder, chat="gone")
    run_once(folder, text(2, 500), chat="kept")
    rig = Rig(Counting(), folder)
    job = rig.ask(CHAT + text(3, 200), text(4, 9), chat="gone")
    rig.run(until=lambda: job.length > 700)
    rig.loop.forget("gone")
    rig.run()
    rig.stop()
    assert len(list(folder.iterdir())) == 1
    assert rig.answer(CHAT).cached == 0
    assert rig.answer(text(2, 500)).cached == 499


def test_a_chat_is_deleted_for_models_that_are_not_loaded(folder):
    run_once(folder, chat="../a")
    disk.forget_chat(folder, "../a")
    assert not list(folder.iterdir())


def test_what_belongs_to_no_chat_expires_after_a_day(folder):
    run_once(folder, chat="a")
    run_once(folder, text(2, 500))
    for file in folder.iterdir():
        os.utime(file, (time.time() - 25 * 3600,) * 2)
    assert run_once(folder, text(2, 500)).cached == 0
    assert run_once(folder, chat="a").cached == 499


def test_the_least_recently_used_file_goes_when_the_folder_is_full(folder, monkeypatch):
    monkeypatch.setattr(disk, "_MOST_BYTES", 9000)
    for number in range(3):
        run_once(folder, text(number, 500), chat=str(number))
    assert len(list(folder.iterdir())) == 2
    assert run_once(folder, text(2, 500), chat="2").cached == 499
    assert run_once(folder, text(0, 500), chat="0").cached == 0


def test_another_file_or_build_has_another_key(tmp_path):
    model = tmp_path / "model.gguf"
    model.write_bytes(b"one")
    keys = {disk.model_key(model, "build"), disk.model_key(model, "other build")}
    model.write_bytes(b"another")
    assert len({*keys, disk.model_key(model, "build")}) == 3
