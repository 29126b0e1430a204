"""A job's HTML draws, and reaches nothing. The other host is a listener of the test's own, on loopback."""

import contextlib
import json
import select
import socket

import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from tests.server.web.browser.site import OWNER
from tests.support.platform import polyaxonfile

pytestmark = pytest.mark.browser

REPORT = """<body><script>
const [api, other, port] = SETTINGS, found = {};
const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const loaded = (tag, properties) => new Promise((onload, onerror) => add(tag, {...properties, onload, onerror}));
const tries = {
  cookies: () => document.cookie,
  storage: () => localStorage.length,
  parent: () => parent.document.title,
  api: () => fetch(api, {credentials: "include", mode: "no-cors"}),
  fetch: () => fetch(other, {mode: "no-cors"}),
  image: () => loaded("img", {src: other}),
  script: () => loaded("script", {src: other}),
  style: () => loaded("link", {rel: "stylesheet", href: other}),
  socket: () => new Promise((onopen, onerror) =>
    Object.assign(new WebSocket(other.replace("http", "ws")), {onopen, onerror})),
  webrtc: () => {
    const peer = new RTCPeerConnection({iceServers: [{urls: `stun:127.0.0.1:${port}`}]});
    peer.createDataChannel("");
    return peer.setLocalDescription();
  },
  popup: () => open(other).closed,
  top: () => top.location = other,
};
(async () => {
  navigator.sendBeacon(other);
  add("link", {rel: "preconnect", href: other});
  add("iframe", {src: other});
  add("form", {action: other, method: "post"}).submit();
  for (const [name, attempt] of Object.entries(tries))
    found[name] = await Promise.try(attempt).then(() => "done", () => "refused");
  add("pre", {textContent: JSON.stringify(found)});
  add("button", {textContent: "Leave", onclick: () => location = other});
})();
</script>"""
SVG = """<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">
<image href="{0}"/><script>location = "{0}"</script></svg>"""


@pytest.fixture
def other_host():
    """A port on which any connection or datagram waits to be noticed."""
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        yield tcp, udp


@pytest.fixture
def save(site, project):
    pk = site.end_of(site.client.submit(project, polyaxonfile('touch "$POLYAXON_RUN_OUTPUTS_PATH/x"'))["id"])["id"]

    def write(name, text):
        """Gives the addresses of the file's preview, and of the file alone."""
        (site.outputs(pk) / name).write_text(text)
        return f"/experiments/{pk}/outputs/?path={name}", f"/api/v1/experiments/{pk}/outputs/sandbox/?path={name}"

    return write


def document_of(page):
    wrapper = page if "/sandbox/" in page.url else page.frame_locator("#sandbox")
    return wrapper.frame_locator("iframe")


def test_a_script_has_no_cookies_no_api_and_no_other_host_framed_or_opened_directly(site, browser, save, other_host):
    tcp, udp = other_host
    other = f"http://127.0.0.1:{tcp.getsockname()[1]}/"
    report = REPORT.replace("SETTINGS", json.dumps([f"{site.url}/api/v1/me/", other, udp.getsockname()[1]]))
    # Unguarded, since each refusal is an error in the console.
    with contextlib.closing(browser.new_context(base_url=site.url)) as context:
        context.add_cookies([site.account(OWNER)])
        answered = []
        context.on("response", lambda response: answered.append(response.url))
        page = context.new_page()
        for address in save("report.html", report):
            page.goto(address)
            found = json.loads(document_of(page).locator("pre").text_content())
            assert (set(found.values()), len(found)) == ({"refused"}, 12), found
            with page.expect_event("framenavigated"):
                document_of(page).get_by_role("button", name="Leave").click()
            assert page.url == site.url + address
        for address in save("picture.svg", SVG.format(other)):
            page.goto(address)
            expect(document_of(page).locator("img")).to_have_js_property("naturalWidth", 9)

    assert not [url for url in answered if "/me/" in url]
    assert select.select([tcp, udp], [], [], 0)[0] == []


@pytest.mark.parametrize("plotly", [True, "cdn"], ids=["self-contained", "as MLflow logs it"])
def test_a_plotly_report_is_interactive(site, browser, save, plotly):
    figure = go.Figure([go.Scatter(y=[1, 3], name="first"), go.Scatter(y=[2, 1], name="second")])
    html = figure.to_html(include_plotlyjs=plotly).replace("<body>", '<body><a href="#end">Down</a>')
    with contextlib.closing(browser.new_context(base_url=site.url)) as context:
        context.add_cookies([site.account(OWNER)])
        page = context.new_page()
        page.goto(save("report.html", html)[0])
        report = document_of(page)

        expect(report.locator(".scatterlayer .trace")).to_have_count(2)
        report.get_by_text("Down", exact=True).click()
        report.locator(".legendtoggle").first.click()
        expect(report.locator(".scatterlayer .trace")).to_have_count(1)
