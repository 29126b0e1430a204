"""Wraps a job's HTML or SVG in a page in which its scripts can draw, and do nothing else.

The file is always the `srcdoc` of a frame, also when the address is opened directly. No policy keeps a top-level page
from sending itself, with what it holds, to another host; a frame's navigation obeys the `frame-src` of its parent.
"""

import base64
import html
import re
from pathlib import Path

from django.contrib.staticfiles import finders

from polyaxon.server.media.decoding import decode

MAX_BYTES = 50 * 2**20
POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "style-src 'unsafe-inline' data:; img-src data: blob:; font-src data:; media-src data: blob:; "
    "connect-src data: blob:; worker-src blob:; frame-src 'none'; form-action 'none'; base-uri about:; "
    "frame-ancestors 'self'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    # Content-Security-Policy stops neither WebRTC nor a connection that the browser opens ahead of a request.
    "Connection-Allowlist": "(); webrtc=block",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
    "X-Frame-Options": "SAMEORIGIN",
}
PAGE = (
    '<!doctype html><meta charset="utf-8"><title>{title}</title>'
    "<style>html, body, iframe {{ display: block; width: 100%; height: 100%; margin: 0; border: 0; background: #fff }}"
    '</style><iframe sandbox="allow-scripts" title="{title}" srcdoc="{document}"></iframe>'
)
PRELUDE = (
    '<base href="about:srcdoc"><script>delete self.RTCPeerConnection; delete self.webkitRTCPeerConnection</script>'
)
"""Keeps a link to `#section` in the document, and takes WebRTC away, for which Chromium would end the whole page."""
PICTURE = (
    '<body style="margin: 0"><img alt="" src="data:image/svg+xml;base64,{}"'
    ' style="display: block; width: 100vw; height: 100vh; object-fit: contain">'
)
PLOTLY_FROM_ITS_CDN = re.compile(
    r"""<script[^<>]{0,200} src=["']https://cdn\.plot\.ly/plotly-[^<>]{1,400}>\s*</script>"""
)


def is_sandboxed(path: str) -> bool:
    return path.lower().endswith((".html", ".htm", ".svg"))


def page_of(path: str, content: bytes) -> str:
    if path.lower().endswith(".svg"):
        return _framed(path, PICTURE.format(base64.b64encode(content).decode()))
    return _framed(path, PRELUDE + _with_our_plotly(decode(content)))


def notice(path: str, sentence: str) -> str:
    return _framed(path, f'<p style="font: 13px system-ui, sans-serif">{html.escape(sentence)}</p>')


def _framed(title: str, document: str) -> str:
    return PAGE.format(title=html.escape(title), document=document.replace("&", "&amp;").replace('"', "&quot;"))


def _with_our_plotly(document: str) -> str:
    """Puts plotly into a page that would fetch it, as those of MLflow's `log_figure` do."""
    first, *rest = PLOTLY_FROM_ITS_CDN.split(document)
    if not rest:
        return document
    library = Path(str(finders.find("plotly/plotly.min.js"))).read_text(encoding="utf-8")
    return f"{first}<script>{library}</script>{''.join(rest)}"
