import pytest
from playwright.sync_api import expect

from engine.core.errors import ConsoleError, DiskFull
from tests.nodes import ROOT, serve, settled
from tests.scripted import ScriptedModel

TINY = ROOT / "tests/models/tiny-catalog.toml"


def paste(person, text):
    person.page.get_by_role("textbox", name="Invite").fill(text)
    person.press("Join")


def test_each_step_has_a_way_back_and_the_picker_is_under_advanced(computer, show):
    person = show(computer("Desk"))
    person.press("Use this computer")
    person.sees("Free memory")
    person.does_not_see("MiniMax")
    person.main.get_by_text("Advanced").click()
    person.sees("MiniMax")
    person.screenshot("power_setup-advanced")
    person.press("Back")
    person.press("Join a friend")
    person.sees("Paste the invite")
    person.press("Back")
    person.sees("Your own private AI")


def test_a_computer_too_small_for_any_model_is_sent_to_a_friend(computer, show, tmp_path):
    catalog = tmp_path / "huge.toml"
    catalog.write_text('[[model]]\nid = "huge"\nref = "a/b"\nweight_bytes = 9_000_000_000_000\n')
    person = show(computer("Desk", catalog=catalog), "/power_setup")
    person.sees("Even the smallest model needs")
    person.screenshot("power_setup-too-small")
    person.press("Join a friend")
    person.sees("Paste the invite")


def test_cancel_stops_a_download_and_keeps_what_came(computer, show, hub):
    desk = computer("Desk", catalog=TINY)
    hub.hold_after(20e6)
    person = show(desk, "/power_setup")
    person.press("Download and start")
    expect(person.main).to_contain_text(" MB of 2")
    person.press("Cancel")
    person.sees("What this computer can run")
    assert desk.console.state().phase == "idle"
    person = show(desk, "/models")
    person.sees("Unfinished")
    person.screenshot("models-unfinished")
    person.press("Delete")
    person.press("Yes, delete it")
    person.sees("No models yet")


def test_a_failed_start_gives_one_sentence_to_copy_and_can_be_tried_again(computer, show, smollm):
    desk, sentence = computer("Desk"), "The disk is full. Free 1.9 GB and try again."
    desk.workers.obstacles.append(DiskFull(sentence))
    person = show(desk, "/models")
    person.sees("Recommended")
    person.screenshot("models-empty")
    person.main.get_by_text("Advanced").click()
    person.page.get_by_placeholder("owner/repo").fill(str(smollm))
    person.press("Find")
    person.press("Use")
    person.sees(sentence)
    assert person.copy("Copy this message") == sentence
    person.screenshot("progress-failed")
    person.page.reload()
    person.press("Try again")
    person.sees("Explain why the sky is blue")
    person.go("Models")
    person.press("Stop")
    person.sees("Not running")


def test_a_bad_model_gets_a_sentence_in_place(computer, show, hub, tmp_path):
    damaged = tmp_path / "damaged.gguf"
    damaged.write_bytes(b"GGUF" + bytes(9))
    desk = computer("Desk")
    person = show(desk, "/models")
    person.main.get_by_text("Advanced").click()
    for ref in ("nobody/nothing", str(damaged)):
        with pytest.raises(ConsoleError) as refusal:
            desk.console.assess(ref)
        person.page.get_by_placeholder("owner/repo").fill(ref)
        person.press("Find")
        expect(person.main.get_by_role("alert")).to_contain_text(str(refusal.value).replace("`", "")[:40])
    person.page.get_by_placeholder("owner/repo").fill("no such words")
    person.press("Find")
    person.sees("No model has that name.")
    person.screenshot("models-advanced")


def test_a_wrong_or_withdrawn_invite_is_refused_and_stays_pasted(desk, computer, show):
    invite = desk.console.invite()
    desk.console.revoke_invite(invite.id)
    laptop = computer("Laptop")
    person = show(laptop, "/join")
    paste(person, invite.link[:-3])
    expect(person.main.get_by_role("alert")).to_contain_text("invite")
    person.screenshot("join-mistyped")
    paste(person, invite.link)
    person.sees("That didn't work")
    person.sees(laptop.console.state().error.message)
    person.press("Back")
    expect(person.page.get_by_role("textbox", name="Invite")).to_have_value(invite.link)


def test_an_invite_link_fills_in_join_and_never_joins_by_itself(desk, computer, show):
    laptop, link = computer("Laptop"), desk.console.invite().link
    laptop.http.post("/app/pending_invite", json={"token": link}).raise_for_status()
    expect(show(laptop).page.get_by_role("textbox", name="Invite")).to_have_value(link)
    assert laptop.console.state().phase == "idle"


def test_a_running_server_can_be_connected(desk, computer, show):
    person = show(computer("Laptop"), "/models")
    person.main.get_by_text("Advanced").click()
    person.page.get_by_role("textbox", name="Address").fill(desk.api_url)
    person.press("Connect")
    person.sees("From a server that you connected")


def test_a_fault_in_a_page_shows_no_traceback(desk, show):
    desk.console.usage = lambda: 1 / 0
    person = show(desk, "/models")
    person.sees("This page could not be shown.")
    person.does_not_see("division")


def test_leaving_one_mesh_for_another_asks_first(desk, computer, show):
    laptop, attic = computer("Laptop"), computer("Attic", ScriptedModel())
    laptop.console.join(desk.console.invite().token)
    settled(laptop.console)
    person = show(laptop, "/join")
    paste(person, f"Come over!\n({attic.console.invite().link}). See you")
    person.sees("Switch to another mesh?")
    person.screenshot("progress-switch")
    person.press("Switch")
    person.sees("What can I help with?")
    assert laptop.console.state().mesh_id == attic.console.state().mesh_id


def test_pages_are_themed_and_guarded_from_any_folder(tmp_path, monkeypatch, visit):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text('[theme]\nbackgroundColor = "#ffffff"\n')
    monkeypatch.chdir(tmp_path)
    with serve(tmp_path / "home", dashboard=True) as node:
        assert "default-src 'self'" in node.http.get("/chat").headers["Content-Security-Policy"]
        for foreign in ({"Host": "evil.example"}, {"Origin": "http://evil.example"}):
            assert node.http.get("/chat", headers=foreign).status_code == 403
            upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
            upgrade["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
            assert node.http.get("/_stcore/stream", headers=upgrade | foreign).status_code == 403
        person = visit(node.sign_in_url())
        person.sees("Your own private AI")
        expect(person.page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(0, 0, 0)")
