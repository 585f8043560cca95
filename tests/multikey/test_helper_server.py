"""The helper's server and the cloud's link to it, over loopback."""

import logging
import os
import signal
import socket
import threading
from contextlib import ExitStack, closing

import httpx
import pytest

from hushmeter.embedded.helper_folder import change_credentials, create_helper
from hushmeter_cloud.helper_link import Contact, RemoteHelper
from hushmeter_core import messages
from hushmeter_core.deployment import Deployment, checked_zone
from hushmeter_core.errors import FormatError, InputError, UnavailableError, WrongKeyError
from hushmeter_core.multikey import trips
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.helper import Helper
from hushmeter_core.multikey.protocols import packed
from hushmeter_core.multikey.tasks import Blinded, Switch
from hushmeter_helper.limits import Limits
from hushmeter_helper.server import HelperServer
from support.homes import wait_until
from support.multikey import small_helper

TOKEN = "the-clouds-token"


@pytest.fixture(scope="module")
def key():
    return SecretKey.generate(small_helper().group)


@pytest.fixture
def folder(tmp_path):
    helper = small_helper()
    create_helper(tmp_path / "helper", Deployment(helper.public, 1800, checked_zone("UTC")), helper)
    digest = messages.token_digest(TOKEN)
    change_credentials(tmp_path / "helper", lambda known: known.adding("cloud", digest))
    return tmp_path / "helper"


@pytest.fixture
def serve(folder):
    with ExitStack() as stack:
        yield lambda helper=None, workers=0, **limits: stack.enter_context(
            HelperServer(folder, helper or small_helper(), workers=workers, limits=Limits(**limits))
        )


def link_to(url, token=TOKEN, public=None, **options):
    public = public or small_helper().public
    return closing(RemoteHelper(public, lambda: Contact(url, token), **options))


def switches(key, values):
    own = packed(key.public)
    return [Switch(Blinded(own, key.public.encrypt(value).pack()), [own]) for value in values]


def opened(key, answers):
    return [key.decrypt(key.public.unpack(data)) for (data,) in answers]


def helper_that(before):
    class Watched(Helper):
        def answer(self, tasks):
            before(tasks)
            return super().answer(tasks)

    plain = small_helper()
    return Watched(plain.trapdoor, plain.comparer, plain.signer)


def posting(server, tasks):
    body = messages.encode(small_helper().public.key_id, next(trips.pieces(tasks)))
    options = messages.client_options(server.url, TOKEN)
    del options["base_url"]
    return httpx.stream("POST", server.url + trips.ROUTE, content=body, **options)


def test_a_round_trip_above_the_limit_goes_in_pieces_and_counts_once(serve, key):
    server, tasks = serve(request_bytes=5000), switches(key, range(30))
    with link_to(server.url, piece_bytes=4000) as link:
        assert opened(key, link.answer(tasks)) == list(range(30))
        assert link.answer([]) == []
        assert link.round_trips == 1
    assert (server.api.counts["round_trips"], server.api.counts["tasks"]) == (1, 30)
    with link_to(server.url) as link, pytest.raises(UnavailableError, match="--request-mib"):
        link.answer(tasks)


def test_a_body_of_no_stated_length_is_bounded_too(serve):
    options = messages.client_options(serve(request_bytes=5000).url, TOKEN)
    with httpx.Client(**options) as client:
        assert client.post(trips.ROUTE, content=iter([bytes(3000)] * 2)).status_code == 413
        assert client.post(trips.ROUTE, content=b"noise").status_code == 400


def test_workers_share_a_round_trip_and_a_dead_one_is_replaced(serve, key):
    server, tasks = serve(workers=2), switches(key, range(-8, 8))
    assert server.workers.running == 0
    with link_to(server.url) as link:
        assert opened(key, link.answer(tasks)) == list(range(-8, 8))
        children = [process.child for process in server.workers._started]
        assert len(children) == 2
        for child in children:
            os.kill(child.pid, signal.SIGSTOP)
        with posting(server, tasks[:1]) as response:
            chunks = response.iter_raw()
            assert next(chunks) == trips.HEARTBEAT
            for child in children:
                child.kill()
                child.wait()
            (reply,) = trips.decode_replies(link.public.key_id, chunks)
        assert "worker process was lost" in reply.failure.message
        assert opened(key, link.answer(tasks[:1])) == [-8]


def test_a_busy_helper_sends_heartbeats_and_drops_the_work_of_a_cloud_that_left(serve, key):
    go_on, taken = threading.Event(), []
    helper = helper_that(lambda tasks: (taken.extend(tasks), go_on.wait(60)))
    server = serve(helper, heartbeat_seconds=0.01, requests_at_once=1)
    with posting(server, switches(key, range(8))) as response:
        chunks = response.iter_raw()
        assert next(chunks).startswith(trips.HEARTBEAT)
        with posting(server, switches(key, [0])) as second:
            assert (second.status_code, second.headers["retry-after"]) == (429, "1")
    wait_until(lambda: server.api.admission.at_work == 0)
    go_on.set()
    with link_to(server.url) as link:
        assert opened(key, link.answer(switches(key, [5]))) == [5]
    assert len(taken) == 2 + 1


def test_a_silent_helper_is_named(key):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with (
            link_to(url, silence_seconds=0.05) as link,
            pytest.raises(UnavailableError, match=f"the helper at {url} has been silent"),
        ):
            link.answer(switches(key, [1]))


def test_a_wrong_token_or_deployment_gets_no_work_done(serve, key, shared_link, caplog):
    server, tasks = serve(), switches(key, [1])
    for _ in range(3):
        with link_to(server.url, "guess") as link, pytest.raises(UnavailableError, match="approve"):
            link.answer(tasks)
    with (
        link_to(server.url, public=shared_link.helper.public) as link,
        pytest.raises(WrongKeyError, match="serves another deployment"),
    ):
        link.answer(tasks)
    assert server.api.admission.refusals == {"token": 3, "deployment": 1}
    assert server.api.counts["tasks"] == 0
    assert caplog.text.count("does not know this token") == 1
    assert "guess" not in caplog.text


def test_a_damaged_list_of_credentials_admits_nobody(serve, folder):
    with link_to(serve().url) as link:
        (folder / "credentials.json").write_text("{")
        with pytest.raises(UnavailableError, match="cannot read its credentials"):
            link.greet()


def test_a_bad_task_is_refused_and_the_helper_goes_on(serve, key):
    with link_to(serve().url) as link:
        with pytest.raises(FormatError, match=r"the helper at .* says: a key or ciphertext"):
            link.answer([*switches(key, [1]), Switch(Blinded(b"x", b"y"), [])])
        assert opened(key, link.answer(switches(key, [2]))) == [2]


def test_no_decrypted_value_reaches_a_log_or_an_error(serve, key, caplog):
    def fail(tasks):
        value = small_helper().trapdoor.decrypt(key.public.unpack(tasks[0].value.ciphertext))
        raise OverflowError(value)

    caplog.set_level(logging.DEBUG)
    with link_to(serve(helper_that(fail)).url) as link, pytest.raises(UnavailableError) as raised:
        link.answer(switches(key, [918273645546]))
    assert "OverflowError in fail" in caplog.text
    assert "918273645546" not in caplog.text + str(raised.value)


def test_it_listens_beyond_loopback_only_with_tls_and_only_with_its_own_key(
    folder, shared_link, monkeypatch
):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it was about to listen"))
    with pytest.raises(InputError, match=r"needs TLS.*hushmeter helper invite"):
        HelperServer(folder, small_helper(), host="0.0.0.0")
    with pytest.raises(WrongKeyError, match="not the one of"):
        HelperServer(folder, shared_link.helper)
