import pytest

from engine.core.errors import BadRequest
from engine.core.paths import Home
from engine.core.settings import Settings


def saved(folder, data):
    home = Home(folder)
    home.create()
    home.settings.write_bytes(data)
    return home


def test_an_option_beats_the_environment_which_beats_the_file(home, monkeypatch):
    folder = saved(home, b'name = "file"\nport = 1\napi_port = 1\n')
    monkeypatch.setenv("MESH_CONSOLE_PORT", "2")
    monkeypatch.setenv("MESH_CONSOLE_API_PORT", "2")
    settings = Settings.load(folder, port=None, api_port=0)
    assert (settings.name, settings.port, settings.api_port) == ("file", 2, 0)


def test_a_file_saved_by_notepad_reads_the_same(home):
    assert Settings.load(saved(home, 'name = "Zoë"\r\n'.encode("utf-8-sig"))).name == "Zoë"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"prot = 1", "`prot`.*no such setting"),
        (b"port = 70000", "`port`.*65535"),
        (rb'catalog = "C:\Users\me\catalog.toml"', "single quotes"),
        (rb'catalog = "D:\models\catalog.toml"', "single quotes"),
        (b"port = ", "line 1|end of document"),
        ('name = "Zoë"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(home, data, cause):
    with pytest.raises(BadRequest, match=cause):
        Settings.load(saved(home, data))


def test_a_wrong_variable_is_named(home, monkeypatch):
    monkeypatch.setenv("MESH_CONSOLE_THREADS", "many")
    with pytest.raises(BadRequest, match="MESH_CONSOLE_THREADS"):
        Settings.load(Home(home))


def test_a_catalog_beside_the_settings_is_found_from_any_folder(home):
    assert Settings.load(saved(home, b'catalog = "mine.toml"')).catalog == home / "mine.toml"
