"""What each party does. All that passes between them is bytes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, TypeVar

import msgspec

from examples.faces.images import WHITE, Faces, Pixels
from examples.faces.model import MAX_WEIGHT, FaceModel, Length
from examples.messages import pack, unpack
from hushmeter import circuits
from hushmeter.circuits import Parameters, PublicKey, SecretKey, Wire
from hushmeter_core.errors import FormatError, HushmeterError, InconsistentError, InputError

MAX_NAME_BYTES = 64
NO_MATCH = 0

_NAME_STEP = 16  # of the longest name's length, the cloud and the user learn no more than this

Item = TypeVar("Item")


class FaceGallery(msgspec.Struct):
    """For each person in turn, the ciphertexts of the name and of `counts` templates."""

    model: bytes
    name_bytes: Annotated[int, msgspec.Meta(ge=1, le=MAX_NAME_BYTES)]
    counts: Annotated[list[Length], msgspec.Meta(min_length=1)]
    ciphertexts: bytes


class FaceQuery(msgspec.Struct):
    size: tuple[int, int]
    pixels: bytes


class FaceAnswer(msgspec.Struct):
    query: bytes  # its digest, or an answer left from an earlier image would open as well
    name: bytes


def enrol(public: Parameters, key: PublicKey, model: FaceModel, faces: Faces) -> bytes:
    """An owner projects its own images, and encrypts templates and names under its own key."""
    people, templates = faces.places_by_name(), model.templates(faces.images)
    numbers = []
    for name, places in people.items():
        if not name.isprintable() or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            raise InputError(
                f"{name!r} cannot be a name: use printable text of 1 to {MAX_NAME_BYTES} bytes"
            )
        numbers.append(int.from_bytes(name.encode(), "little"))
        numbers += [number for place in places for number in templates[place]]
    name_bytes = -(-max(len(name.encode()) for name in people) // _NAME_STEP) * _NAME_STEP
    ciphertexts = circuits.to_bytes(public, map(key.encrypt, numbers))
    return pack(FaceGallery(model.digest, name_bytes, list(map(len, people.values())), ciphertexts))


def encrypt(public: Parameters, key: PublicKey, image: Pixels) -> bytes:
    """The user's only message. The answer comes back under the same key."""
    vector = circuits.encrypt_vector(key, image.ravel(), 0, WHITE, max_weight=MAX_WEIGHT)
    return pack(FaceQuery((image.shape[1], image.shape[0]), circuits.to_bytes(public, [vector])))


def match(
    public: Parameters,
    helper: circuits.HelperLink,
    model: FaceModel,
    galleries: Mapping[str, bytes],
    query: bytes,
) -> bytes:
    """The cloud's work, on named galleries. Of equally near templates the first wins."""
    asked = unpack(query, FaceQuery)
    if asked.size != model.size:
        size = " ".join(map(str, model.size))
        raise InputError(f"the image is not of the model's size: encrypt it with --size {size}")
    image = only(circuits.from_bytes(public, asked.pixels, circuits.Vector))
    point = circuits.linear_map(image, model.weights.tolist())
    entries: list[tuple[Wire, list[Wire]]] = []
    for source, gallery in galleries.items():
        try:
            entries += _entries(public, model, gallery)
        except HushmeterError as error:
            raise type(error)(f"{source}: {error}") from None
    names, templates = zip(*entries, strict=True)
    distances = circuits.squared_distances(point, templates)
    name = circuits.label_of_min(distances, names, at_most=model.squared_limit, otherwise=NO_MATCH)
    (answer,) = circuits.deliver(helper, circuits.evaluate(helper, [name]), [image.key])
    return pack(FaceAnswer(_digest(query), circuits.to_bytes(public, answer)))


def open_answer(public: Parameters, key: SecretKey, answer: bytes, query: bytes) -> str | None:
    given = unpack(answer, FaceAnswer)
    if given.query != _digest(query):
        raise InputError(
            "this is the answer to another query: give the query that it answers, or have the "
            "cloud match this one"
        )
    number = only(circuits.from_bytes(public, given.name, circuits.Result)).open(key)
    if number == NO_MATCH:
        return None
    size = (number.bit_length() + 7) // 8
    name = abs(number).to_bytes(size, "little").decode(errors="surrogateescape")
    if number < 0 or not name.isprintable():
        raise InconsistentError("the answer is no name: have the cloud check its galleries")
    return name


def only(items: Sequence[Item]) -> Item:
    if len(items) != 1:
        raise FormatError(f"the message has {len(items)} items, and not one: make it again")
    return items[0]


def _digest(query: bytes) -> bytes:
    return hashlib.sha256(query).digest()


def _entries(
    public: Parameters, model: FaceModel, data: bytes
) -> Iterator[tuple[Wire, list[Wire]]]:
    gallery, ranges = unpack(data, FaceGallery), model.ranges
    if gallery.model != model.digest:
        raise InputError("it was made with other eigenfaces: enrol it with this model")
    ciphertexts = circuits.from_bytes(public, gallery.ciphertexts, circuits.Ciphertext)
    if len(ciphertexts) != len(gallery.counts) + sum(gallery.counts) * len(ranges):
        raise FormatError("its ciphertexts do not match its counts: enrol it again")
    given = iter(ciphertexts)
    for count in gallery.counts:
        name = circuits.wire(next(given), 0, (1 << 8 * gallery.name_bytes) - 1)
        for _ in range(count):
            yield name, [circuits.wire(next(given), low, high) for low, high in ranges]
