"""A command for each party's step."""

from pathlib import Path

import click

from examples.commands import FOLDER, IN_FILE, write_message, write_secret
from examples.faces import eigenfaces, options, parties
from examples.faces.images import Size, read_face, read_faces
from examples.faces.model import FaceModel
from examples.faces.options import say
from examples.messages import pack, unpack
from hushmeter import circuits
from hushmeter_core.errors import InputError


@click.command()
@click.argument("helper_key", type=IN_FILE)
@options.out
def publish(helper_key: Path, out: Path) -> None:
    """The helper writes its public parameters.

    Owners and users take them from the helper itself: the cloud could offer its own.

    \b
    python -m examples.faces publish helper/helper/helper.key --out helper.public
    """
    write_message(out, circuits.Helper.load(helper_key).public.to_bytes())


@click.command()
@click.argument("faces", type=options.FACES)
@options.size
@options.eigenfaces
@options.threshold
@options.out
def train(faces: Path, size: Size, count: int, threshold: float | None, out: Path) -> None:
    """The provider finds the eigenfaces and the threshold.

    FACES is a folder with a subfolder of images for each person, or an .npz stack with the arrays
    `images` and `subject`.

    \b
    python -m examples.faces train known --out faces.model
    """
    trained = eigenfaces.train(read_faces(faces, size, say), count, threshold)
    write_message(out, pack(FaceModel.of(trained)))
    say(f"The model has {count} eigenfaces, and the threshold {trained.threshold:.1f}.")


@click.command("key")
@options.public
@options.out
def new_key(public: Path, out: Path) -> None:
    """An owner or a user makes a secret key of its own.

    \b
    python -m examples.faces key --public helper.public --out user.key
    """
    parameters = circuits.Parameters.from_bytes(public.read_bytes())
    write_secret(out, circuits.to_bytes(parameters, [circuits.new_key(parameters)]))


@click.command()
@click.argument("faces", type=options.FACES)
@options.model
@options.public
@options.key
@options.out
def enrol(faces: Path, model: Path, public: Path, key: Path, out: Path) -> None:
    """An owner encrypts its known faces' templates and names.

    FACES is as for `train`. An image that is in no subfolder is named after its file.

    \b
    python -m examples.faces enrol known --model faces.model --public helper.public \\
        --key owner.key --out known.gallery
    """
    (parameters, secret), trained = _own(public, key), unpack(model.read_bytes(), FaceModel)
    known = read_faces(faces, trained.size, say)
    write_message(out, parties.enrol(parameters, secret.public, trained, known))
    say(f"Templates: {len(known.names)}. People: {len(set(known.names))}.")


@click.command()
@click.argument("image", type=IN_FILE)
@click.option("--index", type=click.IntRange(0), help="Which image of an .npz stack, from 0.")
@options.size
@options.public
@options.key
@options.out
def encrypt(image: Path, index: int | None, size: Size, public: Path, key: Path, out: Path) -> None:
    """The user encrypts an image, and can then go offline.

    \b
    python -m examples.faces encrypt photo.jpg --public helper.public --key user.key \\
        --out photo.query
    """
    parameters, secret = _own(public, key)
    write_message(out, parties.encrypt(parameters, secret.public, read_face(image, size, index)))


@click.command()
@click.argument("query", type=IN_FILE)
@click.argument("galleries", type=IN_FILE, nargs=-1, required=True)
@options.model
@click.option("--home", type=FOLDER, required=True, help="From `hushmeter setup cloud`.")
@options.out
def match(query: Path, galleries: tuple[Path, ...], model: Path, home: Path, out: Path) -> None:
    """The cloud searches the galleries, with the helper's service.

    \b
    python -m examples.faces match photo.query known.gallery --model faces.model \\
        --home cloud --out photo.answer
    """
    if (home / "helper" / "helper.key").exists():
        raise InputError(
            f"{home} holds the helper's key, with which the cloud could read every face: give "
            "each a home of its own, with `hushmeter setup helper` and `hushmeter setup cloud`"
        )
    trained = unpack(model.read_bytes(), FaceModel)
    known = {str(path): path.read_bytes() for path in galleries}
    with circuits.open_cloud(home) as cloud:
        answer = parties.match(cloud.public, cloud.helper, trained, known, query.read_bytes())
    write_message(out, answer)


@click.command("open")
@click.argument("answer", type=IN_FILE)
@click.option("--query", type=IN_FILE, required=True, help="The one that it answers.")
@options.public
@options.key
def open_answer(answer: Path, query: Path, public: Path, key: Path) -> None:
    """The user reads the answer: `match: NAME` or `no match`.

    \b
    python -m examples.faces open photo.answer --query photo.query --public helper.public \\
        --key user.key
    """
    name = parties.open_answer(*_own(public, key), answer.read_bytes(), query.read_bytes())
    click.echo("no match" if name is None else f"match: {name}")


IN_ORDER = [publish, train, new_key, enrol, encrypt, match, open_answer]


def _own(public: Path, key: Path) -> tuple[circuits.Parameters, circuits.SecretKey]:
    parameters = circuits.Parameters.from_bytes(public.read_bytes())
    keys = circuits.from_bytes(parameters, key.read_bytes(), circuits.SecretKey)
    return parameters, parties.only(keys)
