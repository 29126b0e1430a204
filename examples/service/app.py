"""A page for labelling reviews. The labels go to the outputs, so `polyaxon resume` goes on where you stopped."""

import html
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REVIEWS = ["A delight from start to end.", "I left after ten minutes.", "Slow, but worth the wait."]
LABELS = Path(os.environ.get("POLYAXON_RUN_OUTPUTS_PATH", "."), "labels.txt")
FORM = """<p>{}</p><form method="post">
<button formaction="positive">Positive</button> <button formaction="negative">Negative</button></form>"""


def next_review():
    done = len(LABELS.read_text().splitlines()) if LABELS.exists() else 0
    return REVIEWS[done] if done < len(REVIEWS) else None


class Labelling(BaseHTTPRequestHandler):
    def do_GET(self):
        review = next_review()
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write((FORM.format(html.escape(review)) if review else "All reviews are labelled.").encode())

    def do_POST(self):
        label, review = self.path.lstrip("/"), next_review()
        if review and label in ("positive", "negative"):
            with LABELS.open("a") as file:
                file.write(f"{label}\t{review}\n")
        self.send_response(303)
        self.send_header("Location", "/")
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Labelling).serve_forever()
