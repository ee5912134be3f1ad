import pytest

from dashboard import wording
from engine.core.chats import Entry
from engine.core.state import Progress, State


def test_a_download_names_its_bytes_rate_and_time_left():
    progress = Progress(stage="downloading", done=500e6, total=2.5e9, bytes_per_second=10e6)
    assert wording.transfer(progress) == "500 MB of 2.5 GB · 10.0 MB/s · about 3 minutes left"


def test_a_download_without_a_rate_promises_no_time():
    assert wording.transfer(Progress(stage="downloading", total=40e6)) == "0 MB of 40 MB"


@pytest.mark.parametrize(
    ("stage", "joining", "hosting", "expected"),
    [
        ("joining", True, False, ["now"]),
        ("converting", False, True, ["done", "now", "next"]),
        ("downloading", True, True, ["done", "now", "next", "next"]),
        ("loading", False, False, ["done", "done", "now"]),
    ],
)
def test_only_the_steps_that_apply_are_listed(stage, joining, hosting, expected):
    steps = wording.steps(State(progress=Progress(stage=stage)), joining, hosting)
    assert [status for _, status in steps] == expected


def test_an_answer_names_every_computer_that_wrote_it():
    answer = Entry(
        id="1", role="assistant", created=0, node_id="a", node_name="Attic", model="m", continued_by=("Den",)
    )
    assert wording.byline(answer, "me") == "Answered by Attic, continued by Den · m"
