"""Someone at a browser tab, who finds things by the words on the screen."""

from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

SCREENSHOTS = Path(__file__).parents[2] / "screenshots"
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 390, "height": 800}


class Person:
    def __init__(self, page, url):
        self.page = page
        self.faults = []
        self._host = urlsplit(url).netloc
        page.set_default_timeout(60_000)
        page.set_viewport_size(DESKTOP)
        page.on("request", self._requested)
        page.on("console", self._logged)
        page.goto(url)

    def _requested(self, request):
        if urlsplit(request.url).netloc not in ("", self._host):
            self.faults.append(request.url)

    def _logged(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    @property
    def main(self):
        return self.page.locator(".stMain")

    @property
    def sidebar(self):
        return self.page.get_by_test_id("stSidebar")

    def button(self, label, within=None):
        return (
            (within or self.page).get_by_role("button").filter(has=self.page.get_by_text(label, exact=True))
        )

    def press(self, label, within=None):
        self.button(label, within).filter(visible=True).last.click()

    def copy(self, label):
        self.page.bring_to_front()
        self.page.get_by_role("button", name=label).last.click()
        expect(self.page.get_by_role("button", name="Copied")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")

    def go(self, place):
        self.sidebar.get_by_role("link", name=place).click()
        self.page.wait_for_url(f"**/{place.lower()}*")

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()

    def does_not_see(self, text):
        expect(self.page.get_by_text(text).filter(visible=True)).to_have_count(0)

    @property
    def composer(self):
        return self.page.get_by_placeholder("Ask anything")

    def says(self, text):
        self.composer.fill(text)
        self.composer.press("Enter")

    def answer(self, number=1):
        """That answer on the page, once it is finished."""
        found = self.page.locator('[class*="st-key-answer-"]').nth(number - 1)
        expect(self.button("Try again", found)).to_be_enabled()
        return found

    def screenshot(self, name):
        """Save the page at both widths, for a person to look at. It must fit a phone."""
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png", animations="disabled")
        self._resize(PHONE)
        self.page.wait_for_timeout(200)  # Only the picture needs this: grids reflow a moment later.
        self.page.screenshot(path=SCREENSHOTS / f"{name}-phone.png", animations="disabled")
        assert self.main.evaluate("main => main.scrollWidth <= main.clientWidth")
        self._resize(DESKTOP)

    def _resize(self, size):
        self.page.set_viewport_size(size)
        unmoved = self.page.locator(f'.stSidebar[data-collapsed="{str(size is DESKTOP).lower()}"]')
        expect(unmoved).to_have_count(0)
