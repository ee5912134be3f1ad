import textwrap

import pytest
import segno
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import BadInvite, TooLarge, VersionMismatch
from engine.mesh import codes
from engine.mesh.address import Address
from engine.mesh.invite_code import InviteCode, find_invite

ADDRESS = Address(
    sockets=("192.168.1.20:40000", "203.0.113.9:40000", "[2001:db8::1]:40001"),
    relay="https://euc1-1.relay.example./",
)
CODE = InviteCode("ab" * 32, bytes(range(16)), ADDRESS)


@pytest.mark.parametrize(
    "form", ["{}", "mesh://join/{}", "mesh://join#{}", "mesh://join?token={}", "https://example.org/join#{}"]
)
@pytest.mark.parametrize(
    "message",
    ["{}", " {}\r\n", "Hi McAdam! Join us: {}. See you", "[join]({})", "<{}>and more", "“{}”", "\ufeff{}"],
)
def test_every_form_is_found_inside_any_message(form, message):
    assert find_invite(message.format(form.format(CODE.token))) == CODE


@pytest.mark.parametrize("joint", ["\n", "\r\n> ", "\u200b"])
def test_a_code_that_a_mail_app_wrapped_is_found(joint):
    assert find_invite(joint.join(textwrap.wrap(CODE.token.capitalize(), 40))) == CODE


def test_a_change_to_any_letter_or_a_missing_end_is_noticed():
    token = CODE.token
    for at, letter in enumerate(token):
        for damaged in (token[:at] + ("b" if letter == "a" else "a") + token[at + 1 :], token[:at]):
            with pytest.raises(BadInvite, match="not a whole invite"):
                find_invite(damaged)


def test_an_invite_fits_a_qr_code_that_a_phone_reads_easily():
    assert segno.make(f"mesh://join/{CODE.token}", error="l").version <= 10


def test_an_invite_from_a_newer_release_says_who_must_update():
    with pytest.raises(VersionMismatch, match="Update this computer"):
        find_invite(codes.encode("mc", b"\x02anything"))


def test_a_huge_paste_is_refused():
    with pytest.raises(TooLarge):
        find_invite("mca" * codes.MAX_PASTE)


@given(st.binary(max_size=120))
def test_any_payload_gives_an_invite_or_a_sentence(payload):
    try:
        assert find_invite(codes.encode("mc", b"\x01" + payload)).node_id == payload[:32].hex()
    except BadInvite as error:
        assert "Copy all" in str(error)


def test_a_hotspots_address_is_not_crowded_out_of_an_invite():
    many = [f"[2001:db8::{n}]:7" for n in range(1, 10)]
    address = Address.of([*many, "172.20.10.2:7"], "")
    assert "172.20.10.2:7" in find_invite(InviteCode("0" * 64, bytes(16), address).token).address.sockets
