"""Values that open only with every home's share."""

from dataclasses import replace

import pytest

from hushmeter_core.errors import InconsistentError, PolicyError
from hushmeter_core.multikey.bcp import SecretKey
from hushmeter_core.multikey.consent import lock
from hushmeter_core.multikey.protocols import run_together
from support.meter_steps import share_for


@pytest.fixture(scope="module")
def recipient(shared_link):
    return SecretKey.generate(shared_link.group)


def locked_for(link, homes, recipient, stored):
    keys = [home.public for home in homes]
    (locked,) = run_together(link, [lock(stored, keys, recipient and recipient.public, "sum")])
    shares = [share_for(locked.request, home, link.helper.verifier) for home in homes]
    return locked, list(map(link.group.unpack, shares))


def test_all_shares_leave_the_value_under_the_recipients_key(link, homes, recipient):
    locked, shares = locked_for(link, homes, recipient, homes[0].public.encrypt(-44))
    assert [recipient.decrypt(each) for each in locked.unlock(shares)] == [-44]
    with pytest.raises(InconsistentError):
        recipient.decrypt(*locked.unlock(shares[1:]))


def test_all_shares_of_a_joint_opening_show_only_a_masked_value(link, homes):
    locked, shares = locked_for(link, homes, None, homes[0].public.encrypt(44))
    opened = zip(homes, locked.unlock(shares), strict=True)
    assert [home.decrypt(own) for home, own in opened] == [44] * 4
    shared = shares[0] * shares[1] * shares[2] * shares[3]
    assert abs(link.group.message_of(locked.ciphertext.b, shared)) > 2**600
    with pytest.raises(InconsistentError):
        locked.unlock(shares[1:])


def test_a_home_answers_only_what_the_helper_signed(link, homes, recipient):
    stored = homes[0].public.encrypt(11)
    locked, _ = locked_for(link, homes, recipient, stored)
    for change in (
        {"a": link.group.pack(stored.a)},
        {"key": link.group.pack(homes[0].public.h)},
        {"opening": "joint"},
        {"question": "something harmless"},
        {"signature": b""},
    ):
        with pytest.raises(PolicyError, match="not signed"):
            share_for(replace(locked.request, **change), homes[0], link.helper.verifier)


def test_the_helper_signs_no_a_that_it_was_given(link, homes, recipient):
    stored = homes[0].public.encrypt(11)
    locked, _ = locked_for(link, homes[:1], recipient, stored)
    given = link.trips[-1][0].value.ciphertext[: link.group.width]
    assert locked.request.a not in (given, link.group.pack(stored.a))
