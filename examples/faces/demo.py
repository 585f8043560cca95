"""Plays all parties, and compares each decision with Eigenfaces in floating point."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from examples.faces import options, parties
from examples.faces.eigenfaces import train
from examples.faces.images import Faces, Size, read_faces
from examples.faces.model import FaceModel
from examples.faces.options import say
from examples.faces.synthetic import synthetic_faces
from examples.messages import pack, unpack
from hushmeter import circuits
from hushmeter_core.errors import InputError


class Split(NamedTuple):
    enrolled: Faces
    held_out: Faces


def split(faces: Faces) -> Split:
    """The last quarter of the people are strangers. The rest enrol their first 70% of images."""
    people = list(faces.places_by_name().values())
    if len(people) < 3:
        raise InputError("the demo needs two people to enrol and a stranger: give three or more")
    known = people[: len(people) * 3 // 4]
    enrolled = [place for own in known for place in own[: max(len(own) * 7 // 10, 1)]]
    return Split(faces.at(enrolled), faces.at(sorted({*range(len(faces.names))} - {*enrolled})))


def accuracy(enrolled: Faces, truths: Sequence[str], decisions: Sequence[str | None]) -> str:
    tally = Counter(
        (truth in enrolled.names, "none" if found is None else found == truth)
        for truth, found in zip(truths, decisions, strict=True)
    )
    return (
        f"Enrolled people: {tally[True, True]} named rightly, {tally[True, False]} wrongly, "
        f"{tally[True, 'none']} missed. Strangers: {tally[False, 'none']} turned away, "
        f"{tally[False, False]} taken for someone."
    )


@click.command()
@click.option("--faces", type=options.FACES, help="As for `train`.  [default: synthetic]")
@click.option("--seed", type=click.IntRange(0), default=3, help="Of the synthetic faces.")
@click.option(
    "--probes",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="How many held-out images to try, evenly spread.",
)
@click.option("--all", "everyone", is_flag=True, help="Try every held-out image.")
@click.option("--params", default="bcp3072", show_default=True, help="Or bcp2048.")
@options.size
@options.eigenfaces
@options.threshold
def demo(
    faces: Path | None,
    seed: int,
    probes: int,
    everyone: bool,
    params: str,
    size: Size,
    count: int,
    threshold: float | None,
) -> None:
    """Play all parties, and compare with plaintext Eigenfaces.

    The last quarter of the people are strangers. Of the others, the first 70% of the images train
    the model and are enrolled by two owners. The rest are held out. The helper is a child process.

    \b
    python -m examples.faces demo --faces olivetti_64x64.npz --params bcp2048
    """
    given = read_faces(faces, size, say) if faces else synthetic_faces(8, 5, size, seed)
    enrolled, held_out = split(given)
    if not everyone and probes < (available := len(held_out.names)):
        held_out = held_out.at(np.linspace(0, available - 1, probes).astype(int).tolist())
    trained = train(enrolled, count, threshold)
    expected, model = trained.identify(held_out.images, enrolled), FaceModel.of(trained)
    click.echo(
        f"{len(enrolled.names)} templates of {len(set(enrolled.names))} people, {count} "
        f"eigenfaces, threshold {trained.threshold:.1f}, {params}"
    )
    say("Making the helper's key, and enrolling...")
    found = []
    with circuits.start_helper(params) as helper:
        public, known = helper.public, unpack(pack(model), FaceModel)
        galleries = {}
        for number, half in enumerate(np.array_split(np.arange(len(enrolled.names)), 2), 1):
            owner, own = circuits.new_key(public), enrolled.at(half.tolist())
            galleries[f"owner {number}"] = parties.enrol(public, owner.public, known, own)
        user = circuits.new_key(public)
        _row("image of", "encrypted", "plaintext")
        for image, name, plain in zip(*held_out, expected, strict=True):
            query = parties.encrypt(public, user.public, image)
            answer = parties.match(public, helper, known, galleries, query)
            found.append(parties.open_answer(public, user, answer, query))
            _row(name if name in enrolled.names else "a stranger", found[-1], plain)
    click.echo(accuracy(enrolled, held_out.names, found))
    if wrong := sum(ours != plain for ours, plain in zip(found, expected, strict=True)):
        raise click.ClickException(f"{wrong} of {len(found)} decisions differ from plaintext")
    click.echo(f"Decisions that equal plaintext Eigenfaces: {len(found)} of {len(found)}.")


def _row(*cells: str | None) -> None:
    click.echo("".join(f"{cell or 'no match':<13} " for cell in cells).rstrip())
