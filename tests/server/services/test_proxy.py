"""The rules of the proxy, with a stand-in for the app. test_real_programs.py has the real programs."""

import hashlib
import json
from datetime import timedelta

import pytest
from django.core.asgi import get_asgi_application
from django.utils import timezone
from rest_framework.test import APIClient
from websockets.exceptions import ConnectionClosed, InvalidStatus

from polyaxon.server.accounts.models import User
from polyaxon.server.accounts.tokens import issue_token
from polyaxon.server.experiments.backends import backend_named
from polyaxon.server.experiments.gangs import gang_secret, job_token
from polyaxon.server.experiments.models import Experiment
from polyaxon.server.projects.models import Project
from polyaxon.server.services import idle_culler, proxy
from polyaxon.server.services.models import LastUse, Visit
from tests.rig.services import free_port
from tests.rig.waiting import wait_until
from tests.support.apps import Browser, StandIn, kernel, serving

pytestmark = [pytest.mark.usefixtures("database"), pytest.mark.django_db(transaction=True)]

PAGE_LOAD = {"Sec-Fetch-Dest": "document", "Accept": "text/html"}
LONG_AGO = timedelta(days=1)


@pytest.fixture(scope="module")
def rig():
    stand_in = StandIn()
    with serving(proxy.ServiceProxy(get_asgi_application()), stand_in) as port:
        yield stand_in, port


@pytest.fixture(autouse=True)
def stand_in(rig, settings):
    settings.APP_DOMAIN, settings.JOB_API_URL = "apps.test", "http://127.0.0.1:1"
    rig[0].reset()
    return rig[0]


@pytest.fixture
def start(ada, stand_in):
    """Submits an app of Ada's, and has the stand-in play it."""

    def run(kind="notebook", **keys):
        content = json.dumps({"version": 1, "kind": kind, **keys})
        answer = ada.post("/api/v1/projects/ada/experiments/", {"content": content}, "json")
        assert answer.status_code == 201, answer.json()
        Experiment.objects.filter(pk=answer.json()["id"]).update(status="running", progress={"on_backend": True})
        listen_on(app := Experiment.objects.get(pk=answer.json()["id"]), stand_in.port)
        return app

    return run


@pytest.fixture
def browser_for(ada, rig):
    return lambda app, user=ada: Browser(user.post(f"/api/v1/experiments/{app.pk}/link/").json()["link"], rig[1])


@pytest.fixture
def notebook(start):
    return start()


@pytest.fixture
def browser(browser_for, notebook):
    return browser_for(notebook).sign_in()


def listen_on(app, port):
    (folder := backend_named("local").root / f"{app.pk}-1").mkdir(parents=True, exist_ok=True)
    (folder / "ports.json").write_text(json.dumps({"master-0": port}))


def over(*runs):
    return {"environment": {"outputs": {"experiments": [run.pk for run in runs]}}}


def bearer(user):
    return {"Authorization": f"Bearer {issue_token(user)}"}


class TestEntry:
    def test_a_link_works_once_and_sets_a_cookie_for_that_host_alone(self, browser_for, notebook):
        first = browser_for(notebook)
        second = Browser(first.link, first.port)
        assert first.host == f"{notebook.pk}.apps.test"

        cookie, *attributes = first.open_link().headers["set-cookie"].split("; ")

        assert attributes == ["Path=/", "Max-Age=604800", "HttpOnly", "SameSite=Lax"]
        assert second.open_link().status_code == 401
        assert second.http.get("/", headers={"Cookie": f"polyaxon-app=planted; {cookie}"}).status_code == 200
        assert second.open_link(headers={"Cookie": cookie}).status_code == 302

    def test_under_tls_no_other_host_can_set_the_cookie(self, browser_for, notebook):
        cookie = browser_for(notebook).open_link(headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]

        assert cookie.startswith("__Host-polyaxon-app=")
        assert cookie.endswith("; Secure")

    def test_links_and_cookies_expire(self, browser_for, notebook, browser):
        late = browser_for(notebook)
        Visit.objects.update(expires_at=timezone.now())

        assert late.open_link().status_code == 401
        assert browser.http.get("/").status_code == 401

    def test_a_link_or_a_cookie_opens_no_other_app(self, browser_for, notebook, browser, start):
        other, unspent = {"Host": f"{start().pk}.apps.test"}, browser_for(notebook)
        as_cookie = {"Cookie": f"polyaxon-app={unspent.link.params['ticket']}"}

        assert browser.http.get("/", headers=other).status_code == 401
        assert unspent.open_link(headers=other).status_code == 401
        assert unspent.http.get("/", headers=as_cookie).status_code == 401

    def test_a_notebook_opens_for_its_owner_only(self, browser_for, notebook):
        users = notebook.user, User.objects.create_superuser("root"), User.objects.create_user("mallory")
        script = browser_for(notebook).http

        assert [script.get("/", headers=bearer(user)).status_code for user in users] == [200, 403, 404]
        link = f"/api/v1/experiments/{notebook.pk}/link/"
        assert [APIClient().post(link, headers=bearer(user)).status_code for user in users] == [201, 403, 404]
        for token in ("wrong", job_token(notebook), gang_secret(notebook)):
            assert script.get("/", headers={"Authorization": f"token {token}"}).status_code == 401

    def test_a_service_opens_for_its_owner_only(self, browser_for, start):
        service, root = start("service", run={"cmd": "serve"}), User.objects.create_superuser("root")

        answer = browser_for(service).http.get("/", headers=bearer(root))

        assert answer.status_code == 403
        assert answer.json()["detail"].startswith("A service opens for its owner only")

    def test_a_tensorboard_opens_for_those_who_may_read_all_its_runs(self, browser_for, start, submit):
        board = start("tensorboard", **over(submit(), run := submit()))
        ada, root = browser_for(board).sign_in(), User.objects.create_superuser("root")
        assert ada.http.get("/").status_code == 200

        Experiment.objects.filter(pk=run.pk).update(project=Project.objects.create(name="secret", owner=root))

        assert ada.http.get("/").status_code == 403
        assert Browser(ada.link, ada.port).http.get("/", headers=bearer(root)).status_code == 200

    def test_a_deactivated_user_is_out_even_of_an_open_websocket(self, browser, monkeypatch):
        monkeypatch.setattr(proxy, "RECHECK_EVERY", 0.05)
        with browser.websocket("/echo") as websocket:
            User.objects.update(is_active=False)

            with pytest.raises(ConnectionClosed):
                websocket.recv(timeout=30)
        assert browser.http.get("/").status_code == 401

    def test_only_an_app_that_has_not_ended_has_links(self, ada, notebook, submit):
        Experiment.objects.filter(pk=notebook.pk).update(status="stopped")

        assert ada.post(f"/api/v1/experiments/{notebook.pk}/link/").status_code == 409
        assert ada.post(f"/api/v1/experiments/{submit().pk}/link/").status_code == 404


class TestIsolation:
    def test_the_app_sees_none_of_our_credentials(self, browser, notebook, stand_in):
        of_the_ui = "polyaxon-session-8000=s; __Host-polyaxon-session=s; polyaxon-csrf=c"
        cookies = f"{browser.http.headers['Cookie']}; {of_the_ui}; theme=dark"
        browser.http.headers.update({"Cookie": cookies, **bearer(notebook.user)})

        browser.http.get("/")
        with browser.websocket("/echo"):
            pass

        assert [
            (seen.headers.getall("Cookie"), seen.headers.getall("Authorization")) for seen in stand_in.requests
        ] == [(["theme=dark"], [f"token {gang_secret(notebook)}"])] * 2

    def test_the_app_sets_cookies_only_for_itself(self, browser, stand_in):
        cookies = ["a=1; Domain=apps.test; Path=/", "b=2;dOmAiN = test", "polyaxon-app=x", "=polyaxon-app=x", "bare"]
        stand_in.headers = [("Set-Cookie", cookie) for cookie in cookies]
        stand_in.headers += [("Clear-Site-Data", '"cookies"'), ("Access-Control-Allow-Origin", "*")]

        headers = browser.http.get("/").headers

        assert headers.get_list("set-cookie") == ["a=1; Path=/", "b=2"]
        assert not {"clear-site-data", "access-control-allow-origin"} & set(headers)
        assert headers["content-security-policy"] == "frame-ancestors 'self'"

    def test_another_apps_page_can_only_link_to_it(self, browser, stand_in):
        neighbour = {"Sec-Fetch-Site": "same-site"}
        refused = [
            ("POST", {"Origin": "http://99.apps.test"}),
            ("POST", {"Origin": "null"}),
            ("POST", neighbour | PAGE_LOAD),
            ("GET", {"Origin": f"http://{browser.host}:81"}),
            ("GET", neighbour | {"Sec-Fetch-Dest": "script"}),
            ("GET", neighbour | {"Sec-Fetch-Dest": "iframe", "Accept": "text/html"}),
        ]

        assert {browser.http.request(method, "/", headers=headers).status_code for method, headers in refused} == {403}
        with pytest.raises(InvalidStatus, match="403"), browser.websocket("/echo", origin="http://99.apps.test"):
            pass
        assert stand_in.requests == []
        assert browser.http.get("/", headers=neighbour | PAGE_LOAD).status_code == 200
        assert browser.http.post("/", headers={"Origin": f"http://{browser.host}"}).status_code == 200

    def test_our_api_is_not_on_an_apps_host(self, browser, notebook, stand_in):
        def me(host):
            return browser.http.get("/api/v1/me/", headers={"Host": host, **bearer(notebook.user)})

        assert me("127.0.0.1").json()["username"] == "ada"
        assert me(f"{notebook.pk}.APPS.test.:8443").text == hashlib.sha256().hexdigest()
        assert [me(f"{label}.apps.test").status_code for label in (f"0{notebook.pk}", "9" * 30, "x")] == [404, 404, 400]
        assert len(stand_in.requests) == 1


class TestRelay:
    def test_a_request_arrives_as_it_was_written_and_a_redirect_is_the_browsers(self, browser, stand_in):
        browser.http.get("/a%2Fb%20c/?x=%26&y=a+b")

        assert (stand_in.requests[0].raw_path, stand_in.requests[0].host) == ("/a%2Fb%20c/?x=%26&y=a+b", browser.host)
        assert browser.http.get("/moved").headers["location"] == "/echo"
        with pytest.raises(InvalidStatus), browser.websocket("/moved"):
            pass

    def test_an_upload_reaches_the_app_before_it_has_ended(self, browser, stand_in):
        def pieces():
            yield b"a" * 3_000_000
            wait_until(lambda: stand_in.bytes_received == 3_000_000, "the first piece")
            yield b"b"

        assert browser.http.put("/", content=pieces()).text == hashlib.sha256(b"a" * 3_000_000 + b"b").hexdigest()

    def test_a_download_goes_at_its_readers_pace_and_ends_with_it(self, browser, stand_in):
        with browser.http.stream("GET", "/endless") as answer:
            next(pieces := answer.iter_raw())
            sent = []
            wait_until(lambda: sent.append(stand_in.bytes_sent) or sent[-4:] == sent[-1:] * 4, "a halt", timeout=10)
            assert sent[-1] < 64 << 20
            assert next(pieces)

        wait_until(lambda: stand_in.has_lost_its_reader, "the end of the download")

    def test_a_websocket_carries_text_bytes_its_protocol_and_its_close(self, browser):
        with browser.websocket("/echo", subprotocols=["first", "second"]) as websocket:
            assert websocket.subprotocol == "second"
            for message in ("é", "", b"\0" * 500_000):
                websocket.send(message)
                assert websocket.recv(timeout=30) == message
            websocket.send("bye")
            with pytest.raises(ConnectionClosed, match="4001"):
                websocket.recv(timeout=30)

    def test_pages_say_what_is_the_matter_and_what_to_type(self, ada, browser, notebook):
        def page(**changes):
            Experiment.objects.update(**changes)
            answer = browser.http.get("/", headers=PAGE_LOAD)
            return f"{answer.status_code} {' '.join(answer.text.split())}"

        def is_ready():
            return ada.get(f"/api/v1/experiments/{notebook.pk}/app/").json()["ready"]

        assert is_ready()
        queued = page(status="queued", message="waits for <b>a GPU")
        assert all(part in queued for part in ("503 ", 'http-equiv="refresh"', "is queued: waits for &lt;b&gt;a GPU."))
        assert not is_ready()
        assert "It does not answer yet" in page(status="running", attempt=2)
        assert not is_ready()
        assert f"<pre>polyaxon unsuspend {notebook.pk}</pre>" in page(status="suspended")
        assert f"<pre>polyaxon resume {notebook.pk}</pre>" in page(status="stopped")
        browser.http.headers["Cookie"] = ""
        assert f"<pre>polyaxon link {notebook.pk}</pre>" in page(status="running")

    def test_an_ended_notebook_points_to_the_one_that_resumed_it(self, ada, browser, notebook):
        Experiment.objects.update(status="stopped")
        successor = ada.post(f"/api/v1/experiments/{notebook.pk}/resume/").json()["id"]

        assert f"<pre>polyaxon link {successor}</pre>" in browser.http.get("/", headers=PAGE_LOAD).text


class TestIdleness:
    @pytest.fixture
    def wait(self, monkeypatch):
        """Lets minutes pass under the monitor's eye, and says whether the app is still to run."""
        clock = [timezone.now()]
        monkeypatch.setattr(timezone, "now", lambda: clock[0])
        culler = idle_culler.IdleCuller()

        def pass_time(app, minutes, *, asleep=False):
            culler.run_once()
            for _ in range(1 if asleep else round(minutes * 2)):
                clock[0] += timedelta(minutes=minutes if asleep else 0.5)
                culler.run_once()
            app.refresh_from_db()
            return app.desired_state == "run"

        return pass_time

    @pytest.fixture
    def notebook(self, start):
        return start(termination={"idle_timeout": "10m"})

    def test_an_unused_app_is_warned_and_then_stopped_after_two_hours(self, start, submit, wait):
        board = start("tensorboard", **over(submit()))

        assert wait(board, 109)
        assert not board.history.filter(reason="warning")
        assert wait(board, 10)
        assert "(idle_timeout is 2 h)" in board.history.get(reason="warning").message
        assert not wait(board, 1)
        assert board.desired_state == "retire"

    def test_a_timeout_of_zero_is_never(self, start, wait, settings):
        settings.IDLE_TIMEOUT = 60

        assert wait(start(termination={"idle_timeout": 0}), 5)

    def test_a_busy_kernel_is_use_and_so_is_a_terminal(self, notebook, stand_in, wait):
        stand_in.kernels = [kernel(ago=LONG_AGO), kernel("busy", ago=LONG_AGO)]
        assert wait(notebook, 12)
        stand_in.kernels, stand_in.terminals = [kernel(ago=LONG_AGO)], [kernel()]
        assert wait(notebook, 12)
        stand_in.terminals = []
        assert wait(notebook, 8)
        assert not wait(notebook, 4)

    @pytest.mark.parametrize("answer", [None, {"no": "list"}, [{"execution_state": "idle", "last_activity": "?"}]])
    def test_a_notebook_that_does_not_say_how_it_is_stays(self, start, stand_in, wait, answer):
        notebook, stand_in.kernels = start(termination={"idle_timeout": "1m"}), answer
        if answer is None:
            listen_on(notebook, free_port())

        assert wait(notebook, 2)
        assert "does not say whether a kernel is busy" in notebook.history.get(reason="warning").message

    def test_one_that_answers_again_gets_its_full_notice(self, notebook, stand_in, wait):
        stand_in.kernels = None
        assert wait(notebook, 12)
        stand_in.kernels = []

        assert wait(notebook, 5)
        assert not wait(notebook, 2)

    def test_time_in_which_the_server_was_away_does_not_count(self, notebook, wait):
        LastUse.objects.update(used_at=timezone.now() - LONG_AGO)

        assert wait(notebook, 9)
        assert wait(notebook, 600, asleep=True)
        assert wait(notebook, 9)
        assert not wait(notebook, 2)

    def test_a_round_is_one_query_however_many_apps_run(self, start, django_assert_num_queries):
        start(), start()
        (culler := idle_culler.IdleCuller()).run_once()

        with django_assert_num_queries(1):
            culler.run_once()

    def test_what_a_tab_asks_by_itself_is_no_use(self, browser, browser_for, start, submit):
        def counts(visitor, method, path, **options):
            LastUse.objects.all().delete()
            visitor.http.request(method, path, **options).raise_for_status()
            return LastUse.objects.exists()

        assert not counts(browser, "GET", "/api/sessions?1700000000")
        assert not counts(browser, "PUT", "/lab/api/workspaces/default")
        assert counts(browser, "GET", "/lab", headers=PAGE_LOAD)
        assert counts(browser, "PUT", "/api/contents/a.ipynb")
        board = browser_for(start("tensorboard", **over(submit()))).sign_in()
        tags = [b"loss", b"loss", b"accuracy", b"loss"]
        assert [counts(board, "POST", "/data", content=tag) for tag in tags] == [True, False, True, False]


class TestRuns:
    def test_a_tensorboard_needs_runs(self, ada):
        answer = ada.post("/api/v1/projects/ada/experiments/", {"content": "version: 1\nkind: tensorboard"}, "json")

        assert "needs runs to show" in answer.json()["detail"]

    def test_its_job_is_told_its_runs_and_a_groups_trials_as_they_come(self, start, submit):
        run, group, trial, unrelated = submit(name="baseline"), submit(name="sweep"), submit(), submit()
        Experiment.objects.filter(pk=group.pk).update(kind="group")
        board = start("tensorboard", **over(run, group))
        job = APIClient(headers={"Authorization": f"Bearer {job_token(board)}"})

        def shown():
            results = job.get(f"/api/v1/experiments/{board.pk}/tensorboard-runs/").json()["results"]
            return {result["folder"]: bool(result["settled_at"]) for result in results}

        assert shown() == {f"{run.pk}-baseline": False}
        Experiment.objects.filter(pk=run.pk).update(status="failed", finished_at=timezone.now())
        Experiment.objects.filter(pk=trial.pk).update(parent=group, params={"lr": 0.1, "data": "../x"})
        assert shown() == {f"{run.pk}-baseline": True, f"{group.pk}-sweep/{trial.pk}-lr=0.1,data=.._x": False}
        Experiment.objects.filter(pk=unrelated.pk).update(outputs=run.outputs_id)  # as if it resumed the run
        assert shown()[f"{run.pk}-baseline"] is False
        other = start("tensorboard", **over(unrelated))
        assert job.get(f"/api/v1/experiments/{other.pk}/tensorboard-runs/").status_code == 404

    @pytest.mark.parametrize("own", [{}, {"build": {"image": "hers"}}], ids=["stock", "its users own"])
    def test_when_its_user_leaves_it_goes_on_or_says_why_it_stops(self, start, submit, own):
        board = start("tensorboard", **over(run := submit()), **own)
        job = APIClient(headers={"Authorization": f"Bearer {job_token(board)}"})

        User.objects.update(is_active=False)

        shown = job.get(f"/api/v1/experiments/{board.pk}/tensorboard-runs/").json()["results"]
        outputs = job.get(f"/api/v1/experiments/{run.pk}/outputs/")
        board.refresh_from_db()
        if own:
            assert shown == []
            assert outputs.status_code == 404
            assert board.desired_state == "retire"
            assert "ada, who may no longer read its runs" in board.stop_reason.message
        else:
            assert [row["id"] for row in shown] == [run.pk]
            assert outputs.status_code == 200
            assert board.desired_state == "run"
