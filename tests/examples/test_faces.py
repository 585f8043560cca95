"""Face matching through its commands, against Eigenfaces as the textbook has it."""

import os
import re
import shlex
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bench.examples import faces as benchmark
from examples.faces import demo, parties
from examples.faces.__main__ import main
from examples.faces.eigenfaces import train
from examples.faces.images import Faces, read_faces
from examples.faces.model import FaceModel
from examples.faces.synthetic import synthetic_faces
from examples.messages import pack, unpack
from hushmeter import circuits
from hushmeter.embedded.broker import free_port
from hushmeter_core.multikey import helper_key
from support.homes import HUSHMETER, ROOT, cli, running, shared_file
from support.multikey import small_helper

PAGE = (ROOT / "examples/faces/README.md").read_text()
OWN = "--public helper.public --key"
MATCH = "--model faces.model --home cloud --out other.answer"
OPEN = f"open other.answer --query other.query {OWN}"
NAMES = ["Ada", "Zoë Ångström-Müller", "李"]


def faces(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def textbook(known, names, probes, threshold):
    """By the eigenvectors of the small covariance matrix, as Turk and Pentland find them."""
    rows = known.reshape(len(known), -1).astype(float)
    mean = rows.mean(axis=0)
    axes = (rows - mean).T @ np.linalg.eigh((rows - mean) @ (rows - mean).T)[1][:, -12:]
    axes /= np.linalg.norm(axes, axis=0)
    gaps = [np.linalg.norm((rows - probe.ravel()) @ axes, axis=1) for probe in probes]
    return [names[gap.argmin()] if gap.min() <= threshold else None for gap in gaps]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The README's steps, on small images, with the helper's service as a process."""
    folder, made = tmp_path_factory.mktemp("faces"), synthetic_faces(4, 6, (16, 16), seed=3)
    for place in range(18):
        (own := folder / "known" / NAMES[place // 6]).mkdir(parents=True, exist_ok=True)
        path = folder / "photo.jpg" if place == 11 else own / f"{place}.png"
        Image.fromarray(made.images[place]).convert("RGB").save(path)
    np.savez(folder / "strangers.npz", images=made.images[18:] // 4)  # and far darker
    steps = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].replace("8480", str(free_port()))
    with ExitStack() as stack:
        with chdir(folder), patch.object(helper_key, "generate_helper", lambda _: small_helper()):
            for program, *words in (shlex.split(x, comments=True) for x in steps.splitlines()):
                if words[-1] == "&":
                    command = [*HUSHMETER, *words[:-1], "--workers", 1]
                    stack.enter_context(running(command, folder / "log", "listens at"))
                elif program == "hushmeter":
                    cli(*words)
                else:
                    small = " --size 16 16" * (words[2] in ("train", "encrypt"))
                    (folder / "said").write_text(faces(shlex.join(words[2:]) + small))
        yield folder


@pytest.fixture
def there(site, monkeypatch):
    monkeypatch.chdir(site)


def test_the_readmes_steps_name_a_known_face(there):
    assert Path("said").read_text() == f"match: {NAMES[1]}\n"
    assert Path("user.key").stat().st_mode & 0o777 == 0o600
    assert NAMES[1].encode() not in _gallery_bytes() + Path("photo.answer").read_bytes()


def _gallery_bytes():
    return Path("known.gallery").read_bytes()


def test_a_stranger_matches_only_once_a_second_owner_enrols_it(there):
    faces(f"encrypt strangers.npz --index 1 --size 16 16 {OWN} user.key --out other.query")
    faces(f"match other.query known.gallery {MATCH}")
    assert faces(f"{OPEN} user.key") == "no match\n"
    longest = "x" * parties.MAX_NAME_BYTES
    np.savez("new.npz", images=np.load("strangers.npz")["images"][:1], subject=[longest])
    faces("key --public helper.public --out second.key")
    faces(f"enrol new.npz --model faces.model {OWN} second.key --out new.gallery")
    faces(f"match other.query known.gallery new.gallery {MATCH}")
    assert faces(f"{OPEN} user.key") == f"match: {longest}\n"


def test_bad_input_is_refused_with_its_cause_and_nothing_is_lost(there):
    faces("train known --size 16 16 --eigenfaces 3 --out other.model")
    faces(f"encrypt photo.jpg --size 8 32 {OWN} user.key --out tall.query")
    np.savez("long.npz", images=np.zeros((1, 4, 4), np.uint8), subject=["é" * 33])
    Path("cut.gallery").write_bytes(_gallery_bytes()[:-9])
    short = msgspec.structs.replace(unpack(_gallery_bytes(), parties.FaceGallery), counts=[1])
    Path("short.gallery").write_bytes(pack(short))
    key, asking = Path("user.key").read_bytes(), "match photo.query known.gallery"
    for line, cause in [
        (f"open photo.answer --query photo.query {OWN} owner.key", "under another key"),
        (f"open photo.query --query photo.query {OWN} user.key", "right file"),
        (f"open photo.answer --query tall.query {OWN} user.key", "answer to another query"),
        ("key --public helper.public --out user.key", "another name"),
        (f"encrypt photo.jpg --size 4 4 {OWN} user.key --out user.key", "would be overwritten"),
        (f"encrypt photo.jpg --size 4 4 {OWN} user.key --out photo.jpg", "would be overwritten"),
        (f"{asking} --model faces.model --home cloud --out photo.query", "would be overwritten"),
        (f"encrypt strangers.npz {OWN} user.key --out x", "0 to 5: choose one with --index"),
        (f"encrypt faces.model {OWN} user.key --out x", "cannot be read"),
        (f"enrol long.npz --model faces.model {OWN} owner.key --out x", "1 to 64 bytes"),
        (f"match tall.query known.gallery {MATCH}", "--size 16 16"),
        (f"{asking} cut.gallery {MATCH}", "cut.gallery: the FaceGallery is truncated"),
        (f"{asking} short.gallery {MATCH}", "short.gallery: its ciphertexts do not match"),
        (f"{asking} --model other.model --home cloud --out x", "other eigenfaces"),
        (f"{asking} --model faces.model --home helper --out x", "holds the helper's key"),
        ("train known --eigenfaces 17 --size 16 16 --out x", "give 16 eigenfaces"),
        ("train known/Ada --eigenfaces 2 --out x", "give --threshold"),
        ("train known --threshold nan --out x", "0 or more"),
        ("demo --faces photo.jpg", "three or more"),
        ("demo --params bcp1024", "use bcp3072"),
    ]:
        assert cause in faces(line, status=1)
    assert Path("user.key").read_bytes() == key and not Path("x").exists()


def decided(model, known, images):
    helper = small_helper()
    public, owner, user = helper.public, *(circuits.new_key(helper.public) for _ in range(2))
    galleries = {"known": parties.enrol(public, owner.public, model, known)}
    queries = (parties.encrypt(public, user.public, image) for image in images)
    answers = {query: parties.match(public, helper, model, galleries, query) for query in queries}
    return [parties.open_answer(public, user, answer, query) for query, answer in answers.items()]


def test_the_farthest_images_fit_the_ranges_and_the_threshold_is_exact():
    signs = np.array([1, -1, 1, 1, -1, 1])
    white = (255 * (signs > 0)).astype(np.uint8).reshape(1, 2, 3)
    weights, farthest = (32767 * signs).astype("<i2").tobytes(), 6 * 255 * 32767.0
    for limit, expected in [(farthest, "a"), (np.inf, "a"), (farthest - 1, None), (0.0, None)]:
        found = decided(FaceModel((3, 2), weights, limit), Faces(white, ["a"]), [~white[0], *white])
        assert found == [expected, "a"]


def test_the_threshold_lies_between_a_persons_images_and_other_peoples():
    images = np.array([0, 10, 100, 104, 200], np.uint8).reshape(-1, 1, 1)
    assert train(Faces(images, list("aabbc")), 1).threshold == pytest.approx((10 + 90) / 2)


def test_the_demo_prints_the_readmes_decisions_and_fails_on_a_difference(monkeypatch):
    shown = faces("demo --params insecure768").replace("insecure768", "bcp3072")
    assert f"```text\n{shown}```" in PAGE
    monkeypatch.setattr(parties, "open_answer", lambda *_: "nobody")
    line = "demo --params insecure768 --size 6 4 --eigenfaces 2 --probes 1"
    assert "1 of 1 decisions differ" in faces(line, status=1)


@pytest.fixture(scope="module")
def olivetti():
    path = shared_file("data/faces/olivetti_64x64.npz")
    enrolled, held_out = demo.split(read_faces(path, (64, 64), print))
    trained = train(enrolled)
    return (
        path,
        enrolled,
        held_out,
        trained,
        textbook(*enrolled, held_out.images, trained.threshold),
    )


def test_whole_numbers_decide_as_floating_point_on_all_held_out_olivetti_images(olivetti):
    _, enrolled, held_out, trained, expected = olivetti
    model = FaceModel.of(trained)
    known = np.array(model.templates(enrolled.images), object)
    rows = (((known - point) ** 2).sum(axis=1) for point in model.templates(held_out.images))
    found = [enrolled.names[r.argmin()] if r.min() <= model.squared_limit else None for r in rows]
    assert found == expected == trained.identify(held_out.images, enrolled) and len(found) == 190
    assert demo.accuracy(enrolled, held_out.names, found) in " ".join(PAGE.split())


def test_encrypted_olivetti_images_are_decided_as_in_floating_point(olivetti):
    _, enrolled, held_out, trained, _ = olivetti
    few, probes = enrolled.at(list(range(14))), held_out.images[[3, -1]]
    expected = trained.identify(probes, few)
    assert decided(FaceModel.of(trained), few, probes) == expected == ["1", None]


@pytest.mark.skipif(not os.environ.get("HUSHMETER_FACES"), reason="set HUSHMETER_FACES=1: 15 min")
@pytest.mark.timeout(3600)
def test_every_held_out_olivetti_image_encrypted(olivetti):
    lines = faces(f"demo --faces {olivetti[0]} --all --params insecure768").splitlines()
    assert [line[14:28].strip() for line in lines[2:-2]] == [x or "no match" for x in olivetti[-1]]


def test_the_benchmark_runs_at_a_small_size(tmp_path, monkeypatch, capsys):
    options = f"--small --templates 10 --params insecure1024 --out {tmp_path}"
    monkeypatch.setattr(sys, "argv", ["faces", *options.split()])
    benchmark.main()
    assert "| 10 | 106 |" in capsys.readouterr().out and (tmp_path / "faces.json").exists()
