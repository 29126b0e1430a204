"""What the server sends. tests/server/web/browser/test_sandbox.py shows what a browser makes of it."""

from html.parser import HTMLParser

import pytest

from polyaxon.server.media import sandbox


def elements(response):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(response.content.decode())
    return found


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_neither_a_file_nor_its_name_gets_out_of_the_frame(run, encoding):
    name, markup = '"><script>.html', "\"></iframe><script>alert('é &quot;')</script>"
    run.save({name: markup.encode(encoding)})
    found = elements(run.get("outputs/sandbox", path=name))

    assert [tag for tag, _ in found] == ["meta", "title", "style", "iframe"]
    assert found[-1][1] == {"sandbox": "allow-scripts", "title": name, "srcdoc": sandbox.PRELUDE + markup}


def test_another_type_is_refused_and_a_huge_file_is_not_read(run, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_BYTES", 2**20)
    run.save({"a.js": "x", "a.html": "x" * (2**20 + 1)})

    assert "Only .html, .htm and .svg" in run.get("outputs/sandbox", path="a.js").json()["detail"]
    assert "over the 1 MiB that are shown" in elements(run.get("outputs/sandbox", path="a.html"))[-1][1]["srcdoc"]
