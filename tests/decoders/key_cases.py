"""Keys, seeds, the labhe library's objects, and the files in a party's folder."""

import shutil
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from decoders.cases import Case, case, enveloped, through_file
from hushmeter import key_locks, master_files
from hushmeter.party_files import read_token
from hushmeter_cloud.policy import Policy, Privacy
from hushmeter_core import labhe
from hushmeter_core.deployment import Deployment
from hushmeter_core.seeds import SealedSeed, Seed
from hushmeter_gateway.credentials import SECRETS_FILE, Credentials
from hushmeter_gateway.uplink import TOKEN_FILE, Uplink


def _under_key(kind, world, *valid):
    return enveloped(partial(kind.from_bytes, public=world.master.public), *valid)


def _encryptor(world):
    encryptor = labhe.Encryptor(world.master.public, bound=100)
    return encryptor, [encryptor.encrypt(7, slot) for slot in range(2)]


@case
def a_public_key(world):
    return enveloped(labhe.PublicKey.from_bytes, world.master.public.to_bytes())


@case
def a_master_key(world):
    return enveloped(labhe.MasterKey.from_bytes, world.master.to_bytes(), examples=20)


@case
def a_locked_master_key(world):
    folder, deployment = world.scratch / "locked", world.deployment
    folder.mkdir(exist_ok=True)
    # Only the key's derivation is made cheap: it takes half a second, and parses nothing.
    scrypt = key_locks.Scrypt
    cheap = partial(patch.object, key_locks, "Scrypt", lambda salt, *_: scrypt(salt, 32, 2, 8, 1))
    with cheap():
        master_files.write_master(folder, deployment, world.master, "words")

    def read(_):
        with cheap():
            return master_files.read_master(folder, deployment, world.key_id, "words")

    path = folder / "master.key"
    return enveloped(through_file(path, read), path.read_bytes())


@case
def a_secret_key(world):
    valid = labhe.SecretKey(world.master, _encryptor(world)[0]).to_bytes()
    return enveloped(labhe.SecretKey.from_bytes, valid, examples=20)


@case
def a_seed(world):
    return _under_key(Seed, world, Seed(bytes(32)).to_bytes(world.master.public))


@case
def a_sealed_seed(world):
    public = world.master.public
    valid = Seed(bytes(32)).seal(public).to_bytes(public)
    return enveloped(lambda data: world.master.unseal(SealedSeed.from_bytes(data, public)), valid)


@case
def a_sender(world):
    return _under_key(labhe.Sender, world, _encryptor(world)[0].sender.to_bytes())


@case
def an_encryptor(world):
    return _under_key(labhe.Encryptor, world, _encryptor(world)[0].to_bytes())


@case
def a_ciphertext(world):
    x, y = _encryptor(world)[1]
    return _under_key(labhe.Ciphertext, world, x.to_bytes(), (x * y).to_bytes())


@case
def a_program(world):
    x, y = map(_encryptor(world)[0].sender.input, range(2))
    return _under_key(labhe.Program, world, (3 * x * y + x - 5).to_bytes())


@case
def a_label(world):
    return Case(labhe.Label.unpack, [_encryptor(world)[0].sender.label(3).pack()])


@case
def deployment_json(world):
    return Case(Deployment.from_json, [world.deployment.to_json()], codec=msgspec.json)


@case
def policy_json(_):
    private = Policy("standard", 5, privacy=Privacy(Decimal(3), Decimal("0.5")))
    return Case(Policy.from_json, [private.to_json()], codec=msgspec.json)


@case
def an_analysts_token(world):
    read = through_file(world.scratch / "token", lambda path: read_token(path, world.deployment))
    return enveloped(read, (world.home.gateway / TOKEN_FILE).read_bytes())


@case
def a_gateways_token(world):
    folder = world.scratch / "uplink"
    shutil.copytree(
        world.home.gateway, folder, ignore=shutil.ignore_patterns("*.db*"), dirs_exist_ok=True
    )
    store = SimpleNamespace(folder=folder, key_id=world.key_id, deployment=world.deployment)

    def read(_):
        with Uplink.open(store, world.rig.url):
            pass

    path = folder / TOKEN_FILE
    return enveloped(through_file(path, read), path.read_bytes())


@case
def a_gateways_secret(world):
    def read(path):
        return Credentials(path.parent, world.key_id).link(bytes(8))

    valid = (world.home.gateway / SECRETS_FILE).read_bytes()
    return enveloped(through_file(world.scratch / "secret" / SECRETS_FILE, read), valid)
