import inspect

import pytest

from engine.client.protocol import Console
from engine.client.sdk import Client
from engine.core.errors import Unavailable
from engine.services.console import LocalConsole
from tests.nodes import in_process


def parameters(owner, name):
    return [(each.name, each.default) for each in inspect.signature(getattr(owner, name)).parameters.values()]


@pytest.mark.parametrize("implementation", [Client, LocalConsole])
def test_it_takes_every_call_of_the_protocol(implementation):
    methods = [name for name in vars(Console) if not name.startswith("_")]
    assert [parameters(implementation, name) for name in methods] == [parameters(Console, n) for n in methods]


def test_the_sdk_finds_the_running_instance_and_says_when_it_has_gone(home):
    with in_process(home) as node:
        client = Client.local()
        assert client.state() == node.console.state()
        assert client.diagnose().hardware.cores == node.console.diagnose().hardware.cores
    for gone in (Client.local, client.state, node.console.chats):
        with pytest.raises(Unavailable, match="Run `mesh-console`"):
            gone()


def test_events_follow_the_state_and_end_with_the_instance(home):
    with in_process(home) as node:
        events = node.client.events()
        assert next(events).phase == "idle"
        chat = node.client.create_chat()
        assert next(events).session_id == chat.id
    assert list(events) == []
