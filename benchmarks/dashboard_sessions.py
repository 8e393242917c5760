"""Two kinds of visitor for benchmarks.dashboard. Each turns to a page, says how long that took, and notes errors."""

import asyncio
import time
from pathlib import Path
from typing import Self

from playwright.async_api import Browser, Page
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets import ClientConnection, Origin, Subprotocol, connect

from pages.components.frame import script_of

# From the click to the frame in which the script has ended and every chart and table in view is drawn.
_TURN_TO = """async title => {
  const all = selector => [...document.querySelectorAll(selector)];
  const filled = (boxes, content) => all(boxes).every(box => !box.offsetParent || box.querySelector(content));
  const isDrawn = () => all("h1").at(-1)?.textContent === title
    && all('[data-test-script-state="notRunning"]').length
    && !all('[data-stale="true"], [data-testid="stSkeleton"]').some(each => each.offsetParent)
    && filled(".stPlotlyChart", ".main-svg") && filled(".stDataFrame", "canvas");
  const started = performance.now();
  all(".st-key-navigation a").find(link => link.textContent.trim() === title.replace("Encoderscope", "Home")).click();
  while (!isDrawn()) {
    if (performance.now() - started > 120000) throw new Error(`${title} was never drawn`);
    await new Promise(wake => setTimeout(wake, 25));
  }
  await new Promise(requestAnimationFrame);
  const errors = all('[data-testid="stException"], [data-testid="stAlertContentError"]');
  return [(performance.now() - started) / 1000, errors.map(each => each.textContent)];
}"""


class InChromium:
    """Timed until the page is drawn."""

    def __init__(self, tab: Page, errors: list[str]) -> None:
        self.tab, self._errors = tab, errors

    @classmethod
    async def opened(cls, browser: Browser, address: str, errors: list[str]) -> Self:
        tab = await browser.new_page(viewport={"width": 1440, "height": 900})
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        await tab.goto(f"http://{address}")
        await tab.locator(".st-key-navigation").get_by_role("link", name="Runs").wait_for(timeout=120_000)
        return cls(tab, errors)

    async def turn_to(self, title: str, *, after: float = 0) -> float:
        await asyncio.sleep(after)
        seconds, errors = await self.tab.evaluate(_TURN_TO, title)
        self._errors += errors
        return float(seconds)


class OnTheWire:
    """A browser on another machine, as the server sees it: it asks for pages and polls their progress bars.

    It draws nothing, and is timed until the last of the page has arrived.
    """

    def __init__(self, connection: ClientConnection, errors: list[str]) -> None:
        self._connection, self._errors, self._page = connection, errors, ""
        self._polled: dict[str, float] = {}

    @classmethod
    async def opened(cls, address: str, errors: list[str]) -> Self:
        stream, origin = f"ws://{address}/_stcore/stream", Origin(f"http://{address}")
        protocols = [Subprotocol("streamlit")]
        return cls(await connect(stream, origin=origin, subprotocols=protocols, max_size=None, proxy=None), errors)

    async def turn_to(self, title: str, *, after: float = 0) -> float:
        # Timed from when the click is due, so that a slow poll does not hide the wait.
        due, tick = time.perf_counter() + after, time.perf_counter()
        while self._polled and (tick := max(tick + min(self._polled.values()), time.perf_counter())) < due:
            await asyncio.sleep(tick - time.perf_counter())
            await self._ask(ClientState(page_name=self._page, fragment_id=next(iter(self._polled)), is_auto_rerun=True))
        await asyncio.sleep(due - time.perf_counter())
        path = Path(script_of(title))
        self._page = path.stem if path.parent.name else ""
        if title not in await self._ask(ClientState(page_name=self._page)):
            self._errors.append(f"{title} did not arrive")
        return time.perf_counter() - due

    async def _ask(self, state: ClientState) -> list[str]:
        """The headings that came."""
        await self._connection.send(BackMsg(rerun_script=state).SerializeToString())
        headings, polled = [], {}
        while True:
            message = ForwardMsg.FromString(await asyncio.wait_for(self._connection.recv(decode=False), 120))
            kind, element = message.WhichOneof("type"), message.delta.new_element
            if kind == "auto_rerun":
                polled[message.auto_rerun.fragment_id] = message.auto_rerun.interval
            elif element.HasField("exception") or element.alert.format == Alert.ERROR:
                self._errors.append(element.alert.body or "An exception")
            elif element.HasField("heading"):
                headings.append(element.heading.body)
            elif kind == "script_finished" and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                if message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:  # the whole page, not a fragment
                    self._polled = polled
                return headings
