from playwright.sync_api import expect

from engine.core.model import ModelInfo
from engine.mesh.roster import Member
from tests.nodes import eventually, settled

ODD_NAME = "![x](http://127.0.0.1:9/x) <b>:red[Sam]</b> $1$"


def test_the_owner_invites_sees_a_friend_arrive_and_removes_them(desk, computer, show):
    person = show(desk, "/mesh")
    person.sees("It's better with company")
    person.screenshot("mesh-alone")
    assert desk.console.state().mesh_id == ""
    person.press("Create an invite")
    expect(person.page.get_by_alt_text("QR code")).to_be_visible()
    friend = computer(ODD_NAME)
    friend.console.join(person.copy("Copy link only"))
    settled(friend.console)

    person.sees(f"{ODD_NAME} joined.")
    person.sees("Connected to 1 computer")
    expect(person.page.locator(".st-key-members")).to_contain_text(ODD_NAME)
    person.press("Withdraw")
    person.sees("Create an invite")
    assert desk.console.invites() == []
    person.page.get_by_text("Let members use this computer's models").click()
    eventually(lambda: not desk.console.mesh_status().sharing.enabled)
    person.press("Manage")
    person.page.get_by_text("May invite others").click()
    eventually(lambda: not friend.console.mesh_status().me.may_invite)
    person.screenshot("mesh-manage")
    person.press("Remove from the mesh")
    person.sees("1 of 1 computer online")
    person.press("Leave")
    person.press("Leave the mesh")
    person.sees("Your own private AI")


def test_a_roster_of_two_hundred_is_paged_and_searchable(desk, show):
    models = (ModelInfo(name="Qwen3-8B", context=8192),)
    crowd = tuple(
        Member(
            id=f"{n}", name=f"Room {n:03}", online=n % 7 > 0, models=models * (n % 5 == 0), round_trip_ms=n
        )
        for n in range(200)
    )
    status = desk.console.mesh_status().model_copy(update={"peers": crowd, "mesh_id": "school"})
    desk.console.mesh_status = lambda: status
    person = show(desk, "/mesh")
    rows = person.page.locator('[class*="st-key-line-"]')
    expect(rows).to_have_count(10)
    expect(person.page.locator(".js-plotly-plot .point")).to_have_count(201)
    person.screenshot("mesh-crowd")
    person.page.get_by_placeholder("Search by name").fill("room 199")
    expect(rows).to_have_count(1)
