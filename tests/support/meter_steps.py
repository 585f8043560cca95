"""What a multi-key meter's firmware does, in Python, for tests that script a meter."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from hushmeter_core.errors import InputError, PolicyError, WrongKeyError
from hushmeter_core.multikey.bcp import Ciphertext, PublicKey, product_key
from hushmeter_core.multikey.chains import Hop, Token, hop_tag
from hushmeter_core.multikey.consent import SIGNATURE, signed_text
from hushmeter_core.multikey.possession import is_proven


def joint_key(members):
    if len({m.name for m in members}) != len(members):
        raise WrongKeyError("a roster has a name twice: keep each meter's newest key alone")
    for member in members:
        if not is_proven(member):
            raise WrongKeyError(
                f"{member.name} has not shown that it holds its key's secret: enrol it again"
            )
    return product_key([member.key for member in members])


def check_roster(own, members, published):
    """What a meter does before it encrypts under a product: nobody then opens it without it."""
    if all(member.key != own for member in members) or joint_key(members) != published:
        raise WrongKeyError(
            "the published key is not the product of a roster that has this meter's key: "
            "fetch the roster again"
        )


def share_for(request, secret, helper):
    """A home's approval, as the firmware gives it."""
    group = secret.public.group
    group.unpack(request.key)  # fixed widths keep the signed fields apart
    a = group.unpack(request.a)
    text = signed_text(group, request.key, request.a, request.opening, request.question)
    r, s = (int.from_bytes(x, "big") for x in (request.signature[:32], request.signature[32:]))
    try:
        helper.verify(encode_dss_signature(r, s), text, SIGNATURE)
    except InvalidSignature:
        raise PolicyError("the helper has not signed this request, so it gets no share") from None
    return group.pack(secret.share(a))


def relayed(secret, ciphertext, reading=0):
    """Adds this key, and a reading, to a ciphertext that passes through.

    Without fresh randomness the sender would get this key's share for an A of its choice.
    """
    key, square = product_key([ciphertext.key, secret.public]), secret.public.group.square
    widened = Ciphertext(key, ciphertext.a, ciphertext.b * secret.share(ciphertext.a) % square)
    return widened + key.encrypt(reading)


def relay(token, link, seed, secret, slot, values):
    """One hop. Without a token it starts a chain.

    The token's key must be a product of proven ones: one made to cancel this key would strip the
    fresh randomness, and give its sender this key's share of any A.
    """
    channels, group = sorted(values), secret.public.group
    if token is None:
        sums = [secret.public.encrypt(values[channel]) for channel in channels]
    elif (token.slot, token.channels) == (slot, channels):
        key = PublicKey(group, group.unpack(token.key))
        sums = [relayed(secret, key.unpack(data), values[channel]) for channel, data in token.sums]
    else:
        raise InputError("the token is for another slot or other channels: start a new chain")
    earlier = token.hops if token else ()
    hop = Hop(link.meter_id, seed, hop_tag(link, seed, slot, channels, earlier))
    packed = tuple(zip(channels, (total.pack() for total in sums), strict=True))
    return Token(slot, group.pack(sums[0].key.h), packed, (*earlier, hop))
