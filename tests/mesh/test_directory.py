"""What signed records can and cannot achieve, whatever program made them."""

import pytest

from engine.mesh.cards import Admission, Profile, Pulse, read_card, write_card
from engine.mesh.charter import Charter
from engine.mesh.directory import Directory
from engine.mesh.identity import Identity
from engine.mesh.keys import Key, Malformed, Signed
from engine.mesh.membership import Membership

ANN, BOB, CAT, EVE = (Identity(Key(bytes([n]) * 32), Key(bytes([n, 0]) * 16)) for n in range(1, 5))
CHARTER = Charter.found(ANN.owner, "Home")


def card(who, signer, serial=1, mesh=CHARTER.mesh_id, left=False, **fields):
    admission = signer.sign(Admission(**{"mesh": mesh, "node": who.node.id, "by": signer.id, **fields}))
    return write_card(who, admission, serial, Profile(name="x"), Pulse(), left)


@pytest.fixture
def directory():
    return Directory(CHARTER, [card(ANN, ANN.owner), card(BOB, ANN.owner)])


def remove(directory, who):
    assert directory.adopt(directory.amend(ANN.owner, directory.charter.terms, [who.node.id]))


def test_strangers_cannot_admit_themselves_or_each_other(directory):
    assert not directory.add([card(EVE, EVE.owner), card(EVE, CAT.node, 2), card(CAT, EVE.node)])


def test_an_admission_to_another_mesh_does_not_count(directory):
    assert not directory.add([card(EVE, ANN.owner, mesh=Charter.found(ANN.owner, "Home").mesh_id)])


def test_a_card_cannot_be_altered_or_borrow_an_admission():
    bobs = card(BOB, ANN.owner)
    with pytest.raises(Malformed):
        read_card(bobs.signed.model_copy(update={"body": bobs.signed.body.replace('"x"', '"y"')}))
    with pytest.raises(Malformed):
        write_card(EVE, bobs.card.admission, 1, Profile(name="bob"), Pulse())


def test_a_computer_cannot_claim_another_persons_key():
    with pytest.raises(Malformed):
        read_card(EVE.node.sign(card(EVE, ANN.owner).card.model_copy(update={"owner": ANN.owner.id})))


def test_a_card_that_arrives_before_its_sponsors_is_taken_later(directory):
    assert not directory.add([card(EVE, CAT.node)])
    assert {entry.id for entry in directory.add([card(CAT, BOB.node)])} == {CAT.node.id, EVE.node.id}


def test_old_news_does_not_bring_back_a_member_who_left(directory):
    directory.add([card(BOB, ANN.owner, 5, left=True)])
    assert not directory.add([card(BOB, ANN.owner, 4)])
    assert directory.entries[BOB.node.id].card.left


def test_a_removed_member_can_admit_nobody_and_use_no_spare_admission(directory):
    directory.add([card(CAT, ANN.owner)])
    remove(directory, BOB)
    assert not directory.add(
        [card(EVE, BOB.node), card(BOB, CAT.node, 9), card(BOB, CAT.node, 9, pardons="0")]
    )


def test_a_removed_person_cannot_come_back_as_a_computer_that_left(directory):
    directory.add([card(EVE, BOB.node, left=True), card(CAT, EVE.node)])
    remove(directory, BOB)
    assert not directory.add([card(EVE, BOB.node, 2)])
    assert directory.entries.keys() == {ANN.node.id, CAT.node.id}


def test_an_admission_kept_in_reserve_is_void_after_a_removal(directory):
    reserve = card(EVE, ANN.owner)
    assert directory.accepts(EVE.node.id, [reserve])
    remove(directory, BOB)
    assert not directory.accepts(EVE.node.id, [reserve])
    assert not directory.accepts(CAT.node.id, [card(CAT, EVE.node, era=directory.charter.era), reserve])
    assert directory.accepts(ANN.node.id, directory.proof(ANN.node.id))


def test_a_member_cannot_say_that_the_owner_invited_its_guest(directory):
    directory.add([card(EVE, BOB.node, by=ANN.node.id), card(CAT, ANN.owner, by=ANN.node.id)])
    assert [directory.inviter_of(who.node.id) for who in (EVE, CAT)] == [BOB.node.id, ANN.node.id]


def test_a_card_is_measured_in_bytes_so_that_a_hundred_always_fit_a_frame():
    body = card(BOB, ANN.owner).signed.body[:-1] + ',"padding":"' + "👍" * 60_000 + '"}'
    with pytest.raises(Malformed, match="too large"):
        read_card(Signed(body=body, signer=BOB.node.id, signature=BOB.node.signature("Card", body)))


def test_a_member_cannot_cut_its_guests_off_by_changing_its_sponsor(directory):
    directory.add([card(CAT, BOB.node)])
    assert not directory.add([card(BOB, CAT.node, 2)])


def test_only_the_owner_signs_a_charter_and_an_old_one_is_ignored(directory):
    terms = CHARTER.terms.model_copy(update={"owner": EVE.owner.id, "version": 9})
    with pytest.raises(Malformed):
        Charter.read((*CHARTER.chain, EVE.owner.sign(terms)))
    assert not directory.adopt(Charter.read((EVE.owner.sign(terms),)))
    remove(directory, BOB)
    assert not directory.adopt(CHARTER)


def test_a_former_owner_cannot_take_the_mesh_back(directory):
    directory.adopt(directory.amend(ANN.owner, CHARTER.terms.model_copy(update={"owner": BOB.owner.id})))
    rival = CHARTER
    for giver, taker in [(ANN, ANN), (ANN, EVE), (EVE, ANN)]:
        rival = rival.amended(giver.owner, rival.terms.model_copy(update={"owner": taker.owner.id}))
        assert not directory.adopt(rival)
    assert not directory.add([card(EVE, ANN.owner)])


def test_removals_made_at_once_on_two_of_the_owners_computers_both_hold(directory):
    directory.add([card(CAT, ANN.owner)])
    charters = [directory.amend(ANN.owner, CHARTER.terms, [who.node.id]) for who in (BOB, CAT)]
    membership = Membership(ANN, directory)
    for charter in sorted(charters, key=lambda charter: charter.chain[-1].signature):
        membership.learn(charter)
    assert not directory.add([card(BOB, ANN.owner, 2), card(CAT, ANN.owner, 2)])
    assert membership.others == []


def test_a_name_cannot_carry_control_codes():
    assert Profile(name="\x1b[2JZoë\n田中\u202e").name == "[2JZoë 田中"
