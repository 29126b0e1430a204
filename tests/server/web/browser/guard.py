"""Notes what no page may do: log an error, throw, break the Content-Security-Policy, or call another host."""

import re
from urllib.parse import urlsplit

REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP: ${event.violatedDirective} blocked ${event.blockedURI} in ${event.sourceFile}`))"""


class Guard:
    def __init__(self, url):
        self.problems, self._host, self._expected = [], urlsplit(url).netloc, []

    def expect(self, status, path=""):
        """Allows answers with that status, for URLs that hold `path`. Chromium logs each as an error."""
        self._expected.append((status, path))

    def watch(self, context):
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("console", self._on_console)
        context.on("weberror", lambda error: self.problems.append(f"uncaught: {error.error.stack or error.error}"))
        context.on("request", self._on_request)  # a route could refuse it too, but would turn the cache off

    def _on_console(self, message):
        url, refusal = message.location.get("url", ""), REFUSAL.match(message.text)
        if refusal and any(status == int(refusal[1]) and path in url for status, path in self._expected):
            return
        if message.type == "error":
            self.problems.append(f"console: {message.text} ({url})")

    def _on_request(self, request):
        if request.url.startswith("http") and urlsplit(request.url).netloc != self._host:
            self.problems.append(f"another host: {request.url}")
