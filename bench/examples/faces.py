"""Face matching against 10 to 200 templates, beside Table II of Peter, Tews and Katzenbeisser."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.figures import Cell, Figures, Target, conclude, machine, require
from bench.timing import timed
from examples.faces import parties
from examples.faces.eigenfaces import Eigenfaces, train
from examples.faces.images import Faces, Pixels, Size
from examples.faces.model import FaceModel
from examples.faces.synthetic import synthetic_faces
from hushmeter import circuits
from hushmeter_core.multikey.parameters import INSECURE_VARIABLE

# By the number of templates: its seconds, and its megabytes between the servers, both ways.
PAPER = {10: (106, 1.3), 50: (297, 8.2), 100: (533, 16.5), 150: (761, 25.0), 200: (1004, 33.0)}
PAPERS_PARAMS = "insecure1024"
PAPERS_SIZE = (92, 112)
SETS = [PAPERS_PARAMS, "bcp2048", "bcp3072"]

_EACH = 5  # templates of a person
_MB = 1e6


class Match(NamedTuple):
    seconds: float
    megabytes: float
    round_trips: int


def run(figures: Figures, sets: list[str], counts: list[int], size: Size) -> None:
    faces = synthetic_faces(max(PAPER) // _EACH, _EACH + 1, size, seed=1)
    known = faces.at([at for at in range(len(faces.names)) if at % (_EACH + 1) < _EACH])
    trained, probe = train(known), faces.images[2 * _EACH + 1]  # the second person's spare image
    found, clients = {}, []
    for params in sets:
        found[params], row = _measure(params, trained, known, probe, counts)
        clients.append(row)
    first = found[sets[0]]
    figures.add(
        f"Matching an image of {size[0]} x {size[1]} pixels",
        [
            "templates",
            "paper, s",
            *(f"{p}, s" for p in sets),
            "paper, MB",
            f"{sets[0]}, MB",
            "trips",
        ],
        [
            [n, PAPER[n][0], *(found[p][n].seconds for p in sets), PAPER[n][1], *first[n][1:]]
            for n in counts
        ],
        "Wall time of one match, from the query's bytes to the answer's. Cloud and helper are a "
        "process each, and take turns. Megabytes pass between them, both ways.",
    )
    columns = ["user encrypts, s", "query, MB", "user opens, s", "owner enrols, s a template"]
    figures.add("The clients", ["parameters", *columns], clients)
    figures.targets += [
        Target(f"{n} templates", match.seconds, "under", PAPER[n][0], "s", size == PAPERS_SIZE)
        for n, match in found.get(PAPERS_PARAMS, {}).items()
    ]


def _measure(
    params: str, trained: Eigenfaces, known: Faces, probe: Pixels, counts: list[int]
) -> tuple[dict[int, Match], list[Cell]]:
    """One owner's gallery grows by a message for each count."""
    model, found, galleries, enrolling = FaceModel.of(trained), {}, dict[str, bytes](), 0.0
    with circuits.start_helper(params) as helper:
        public = helper.public
        owner, user = circuits.new_key(public), circuits.new_key(public)
        encrypting, query = timed(partial(parties.encrypt, public, user.public, probe))
        for start, count in zip([0, *counts], counts, strict=False):
            added = known.at(list(range(start, count)))
            seconds, gallery = timed(partial(parties.enrol, public, owner.public, model, added))
            galleries[f"up to {count}"] = gallery
            enrolling += seconds
            helper.bytes_sent = helper.bytes_received = helper.round_trips = 0
            seconds, answer = timed(partial(parties.match, public, helper, model, galleries, query))
            traffic = helper.bytes_sent + helper.bytes_received
            found[count] = Match(seconds, traffic / _MB, helper.round_trips)
            opening, name = timed(partial(parties.open_answer, public, user, answer, query))
            (expected,) = trained.identify(probe[None], known.at(list(range(count))))
            require(name is not None and name == expected, f"{params}, {count} templates,")
    return found, [params, encrypting, len(query) / _MB, opening, enrolling / counts[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.examples.faces", description=__doc__)
    parser.add_argument("--params", nargs="+", choices=SETS, default=SETS[:2], help="%(default)s")
    parser.add_argument("--templates", nargs="+", type=int, choices=PAPER, default=list(PAPER))
    parser.add_argument("--small", action="store_true", help="images of 16 x 16 pixels")
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), metavar="DIR", help="for JSON"
    )
    options, figures = parser.parse_args(), Figures("faces")
    os.environ[INSECURE_VARIABLE] = "1"  # for the paper's 1024 bits
    print(f"{machine()}\n", flush=True)
    size = (16, 16) if options.small else PAPERS_SIZE
    run(figures, options.params, sorted(set(options.templates)), size)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
