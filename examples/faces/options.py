"""What several commands take."""

from functools import partial
from pathlib import Path

import click

from examples.commands import IN_FILE, OUT_FILE
from examples.faces.eigenfaces import EIGENFACES

FACES = click.Path(exists=True, path_type=Path)

say = partial(click.echo, err=True)

size = click.option(
    "--size",
    type=click.IntRange(1, 512),
    nargs=2,
    default=(64, 64),
    show_default=True,
    metavar="WIDTH HEIGHT",
    help="The model's pixels. Images are cropped about their centre, and scaled.",
)
eigenfaces = click.option(
    "--eigenfaces",
    "count",
    type=click.IntRange(1),
    default=EIGENFACES,
    show_default=True,
    help="How many to project on.",
)
threshold = click.option(
    "--threshold",
    type=click.FloatRange(0),
    help="The greatest distance of a match, in grey levels.  [default: chosen on the training "
    "images]",
)
public = click.option("--public", type=IN_FILE, required=True, help="The helper's, by `publish`.")
key = click.option("--key", type=IN_FILE, required=True, help="Your own, by `key`.")
model = click.option("--model", type=IN_FILE, required=True, help="The provider's, by `train`.")
out = click.option("--out", type=OUT_FILE, required=True, help="The file to write.")
