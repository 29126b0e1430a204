import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_the_comparison_shows_what_differs_in_packages_and_code(site, project, page):
    def run(version, line):
        files = {"train.py": f"x = 1\n{line}\n"}
        command = f"mkdir -p lib/plum-{version}.dist-info; PYTHONPATH=lib python train.py"
        pk = site.json("run", "-f", site.write(command, files=files), "-p", project)["id"]
        return site.end_of(pk)["id"]

    first, second = run("1.0", "print('<b>')"), run("2.0", "print('<i>')")

    page.goto(f"/compare/?ids={first},{second}")
    expect(page.locator("#differences th[title=plum] ~ td")).to_have_text(["1.0", "2.0"])
    page.get_by_text(f"What #{second} changed").click()
    changed = page.locator(".file", has_text="train.py").last
    expect(changed.locator(".removed, .added")).to_have_text(["-print('<b>')", "+print('<i>')"])

    page.goto(f"/experiments/{second}/")
    page.locator("#environment summary").click()
    expect(page.locator("#environment pre")).to_contain_text("plum==2.0")
