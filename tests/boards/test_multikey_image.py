"""meter-multikey.elf in Renode, over Mosquitto, from its enrolment to an approval."""

from contextlib import closing

from bench.images import stack_used, symbols
from hushmeter.embedded.boards import BOARDS, find_firmware
from hushmeter.embedded.broker import run_broker
from hushmeter.embedded.renode import Emulator
from hushmeter_core.multikey.frames import ConsentStatus
from support.homes import MARCH
from support.multikey import small_helper
from support.scripted_gateway import CHANNELS, ScriptedGateway
from support.telegrams import telegram

BOARD = "nrf52840"


def test_enroll_and_the_linker_agree_on_the_addresses():
    at, layout = symbols(find_firmware(BOARD, lean=False, engine="multikey")), BOARDS[BOARD]
    assert at["image_blob"] == layout.multikey_blob_address
    assert at["image_journal"] == layout.journal_address
    assert at["image_journal_end"] - at["image_journal"] == layout.journal_bytes


def test_the_image_adopts_a_product_meters_approves_and_opens(tmp_path):
    live_through(small_helper(), tmp_path)


def live_through(helper, folder):
    with run_broker() as broker, closing(ScriptedGateway(helper, broker)) as gateway:
        (folder / "blob").write_bytes(gateway.blob(CHANNELS[:1]))
        files = {"meter": (folder / "blob", folder / "journal")}
        gateway.now = lambda: (MARCH - 1) * 1800
        with Emulator(BOARD, files, broker, lean=False, engine="multikey") as emulator:
            consoles, group = emulator.consoles, gateway.group

            def say(data, word):
                consoles.exchange({"meter": data}, word, "error:", "unopened")
                return consoles.latest["meter", word]

            while (
                consoles.exchange({"meter": b"?sync\n"}, "synced", "unsynced")["meter"] != "synced"
            ):
                pass
            members, product = gateway.honest_roster(others=1)
            version = gateway.announce(members, product)
            assert say(b"", "key") == [str(version)]

            for slot, level in ((MARCH, 5000), (MARCH + 1, 6234)):
                gateway.now = lambda slot=slot: slot * 1800
                say(b"?sync\n", "synced")
                consoles.exchange({"meter": telegram(level, time=slot * 1800)})
                consoles.exchange({"meter": b"?sync\n"}, "synced", "unsynced")
            while not consoles.events["stored"]:
                say(b"", "stored")
            (stored,) = gateway.ciphertexts(MARCH)
            assert stored.key == product and helper.trapdoor.decrypt(stored) == 1234

            request = gateway.signed_request("disclose", "the street's total")
            assert gateway.ask(request).status == ConsentStatus.REFUSED
            assert say(b"?consent approve\n", "consent") == ["approve"]
            emulator.reset("meter")
            consoles.wait_for("ready", ["meter"])
            answer = gateway.ask(request)
            assert answer.status == ConsentStatus.APPROVED
            assert group.message_of(gateway.last_endorsed.b, group.unpack(answer.share)) == 1

            sealed = gateway.key.encrypt(0xC0FFEE).pack().hex()
            (opened,) = say(f"?open {sealed}\n".encode(), "opened")
            assert int.from_bytes(bytes.fromhex(opened), "little") == 0xC0FFEE
            assert len(gateway.enrolments) == 1 and consoles.events["boot"] == 2

            at = symbols(find_firmware(BOARD, lean=False, engine="multikey"))
            assert 1000 < stack_used(emulator, "meter", at) < at["image_stack_bytes"] - 512
