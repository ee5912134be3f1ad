import stat
import sys
from contextlib import nullcontext

import httpx
import pytest
from starlette.responses import PlainTextResponse
from starlette.websockets import WebSocket
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.nodes import in_process
from tests.scripted import ScriptedModel


class Pages:
    def lifespan(self):
        return lambda app: nullcontext()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "websocket":
            await (socket := WebSocket(scope, receive, send)).accept()
            await socket.send_text("page")
        else:
            await PlainTextResponse("page")(scope, receive, send)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("guard"), ScriptedModel(), lambda console: Pages()) as node:
        yield node


@pytest.fixture
def visitor(node):
    with httpx.Client(base_url=node.url, trust_env=False, verify=False) as visitor:
        yield visitor


@pytest.mark.parametrize(
    "path", ["/", "/chat", "/app/state", "/app/events", "/api/status", "/app/typo", "/v1x"]
)
def test_all_but_v1_needs_the_owners_token(visitor, path):
    assert visitor.get(path).status_code == 401
    assert visitor.get(path, headers={"Authorization": "Bearer wröng".encode()}).status_code == 401


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Host": "evil.example", "Origin": "http://evil.example"},
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(node, header):
    urls = ["/", "/app/state", "/v1/models", node.sign_in_url(), f"{node.api_url}/models"]
    assert [node.http.get(url, headers=header).status_code for url in urls] == [403] * 5


def test_the_dashboards_own_origin_is_accepted(node):
    assert node.http.get("/", headers={"Origin": node.url}).text == "page"
    assert (
        node.http.get("/", headers={"Host": "localhost:8080", "Origin": "http://localhost:8080"}).text
        == "page"
    )


def test_a_websocket_obeys_the_same_rules(node):
    url, owner = node.url.replace("http", "ws") + "/stream", {"Authorization": f"Bearer {node.token}"}
    with connect(url, additional_headers=owner, origin=node.url, proxy=None) as socket:
        assert socket.recv() == "page"
    with pytest.raises(InvalidStatus, match="401"):
        connect(url, origin=node.url, proxy=None)
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, additional_headers=owner, origin="https://evil.example", proxy=None)


def test_v1_needs_no_key_from_this_computer_on_either_port(node, visitor):
    assert visitor.get("/v1/models").status_code == 200
    assert visitor.get(f"{node.api_url}/models", headers={"Authorization": "Bearer any"}).status_code == 200


@pytest.mark.parametrize("header", ["X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "X-Real-IP", "Via"])
def test_a_forwarded_request_to_v1_needs_the_token(node, visitor, header):
    assert visitor.get("/v1/models", headers={header: "127.0.0.1"}).status_code == 401
    assert node.http.get("/v1/models", headers={header: "127.0.0.1"}).status_code == 200


def test_the_api_port_serves_v1_alone(node):
    base = node.api_url.removesuffix("/v1")
    assert [node.http.get(base + path).status_code for path in ("/", "/app/state", "/api/status")] == [
        404
    ] * 3


@pytest.mark.parametrize("path", ["/v1/typo", "/app/typo", "/api/typo", "/app"])
def test_a_mistyped_route_is_a_json_404_and_not_a_page(node, path):
    reply = node.http.get(path)
    assert (reply.status_code, reply.json()["error"]["code"]) == (404, "not_found")


def test_the_dashboard_keeps_its_static_files(node):
    assert node.http.get("/app/static/font.woff2").text == "page"


def test_a_sign_in_link_works_once_and_never_shows_the_token(node, visitor):
    link = node.sign_in_url()
    reply = visitor.get(link)
    assert (visitor.get("/").text, visitor.get("/app/state").status_code) == ("page", 200)
    assert "HttpOnly" in reply.headers["set-cookie"]
    assert node.token not in link + reply.headers["set-cookie"]
    visitor.cookies.clear()
    assert visitor.get(link).status_code == 401


def test_a_cookie_with_a_changed_date_is_refused(node, visitor):
    [(name, value)] = visitor.get(node.sign_in_url()).cookies.items()
    assert visitor.get("/", headers={"Cookie": f"{name}=9{value}"}).status_code == 401


def test_a_browser_stays_signed_in_across_a_restart(home, visitor):
    with in_process(home) as first:
        visitor.get(first.sign_in_url())
    with in_process(home) as second:
        assert visitor.get(f"{second.url}/app/state").status_code == 200


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
@pytest.mark.parametrize("name", ["owner-token", "console.db"])
def test_other_users_cannot_read(node, name):
    assert stat.S_IMODE((node.home / name).stat().st_mode) == 0o600
