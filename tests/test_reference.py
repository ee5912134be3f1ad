import pytest

from tests.reference import DOCS, PAGES, current


@pytest.mark.parametrize("page", PAGES)
def test_the_docs_say_what_the_code_does(page):
    assert (DOCS / page).read_text(encoding="utf-8") == current(page), "Run `python -m tests.reference`."
