"""Each party's step, from files to files. Only `keygen` and `decrypt` touch the secret key."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from examples.association import inputs, streams
from examples.association.findings import Findings, interpret
from examples.association.scan import DIAGNOSTICS, scan
from examples.association.study import Reals, Study
from examples.commands import write_message, write_secret
from examples.messages import pack, unpack
from hushmeter import ckks
from hushmeter_core.errors import InputError


class Label(msgspec.Struct, frozen=True):
    """A feature's public description."""

    name: str
    allele: str = ""  # the one that is counted
    chromosome: str = ""
    position: int = 0


Labels = Annotated[list[Label], msgspec.Meta(min_length=1)]


class StudyKey(msgspec.Struct):
    study: Study
    public: bytes


class Heading(msgspec.Struct):
    """The first message of a stream, which says how many follow."""

    study: bytes
    messages: Annotated[int, msgspec.Meta(ge=1)]


class EvaluationKeys(Heading):
    pass


class Input(Heading):
    source: str  # what was encrypted and when, by which the analyst tells stale results


class Covariates(Input):
    pass


class Outcome(Input):
    pass


class Features(Input):
    labels: Labels


class Results(Heading):
    sources: list[str]
    labels: Labels


Kind = TypeVar("Kind", bound=Heading)


def keygen(study: Study, secret_file: Path, public_file: Path, evaluation_file: Path) -> None:
    for path in (secret_file, public_file, evaluation_file):
        if path.exists():
            raise InputError(f"{path} exists, and may be a key: choose another name")
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}: make it first")
    secret, steps = ckks.SecretKey.generate(study.circuit.parameters), study.layout.steps
    write_secret(secret_file, secret.to_bytes())
    write_message(public_file, pack(StudyKey(study, secret.public_key().to_bytes())))
    keys = chain([secret.relinearisation_key()], map(secret.rotation_key, steps))
    streams.write(evaluation_file, pack(EvaluationKeys(study.id, 1 + len(steps))), keys)


class Party:
    """Anyone who has the study's public key."""

    def __init__(self, public_file: Path) -> None:
        message = unpack(public_file.read_bytes(), StudyKey)
        self.study, self._key = message.study, ckks.PublicKey.from_bytes(message.public)

    def encrypt_covariates(self, covariates: Reals, out: Path, source: str = "") -> None:
        if covariates.shape[1] != self.study.columns:
            raise InputError("the covariates' categories are not those planned: plan again")
        slots = list(inputs.covariate_slots(self.study.layout, covariates))
        self._encrypt(out, Covariates(self.study.id, len(slots), _dated(source)), slots)

    def encrypt_outcome(self, outcome: Reals, out: Path, source: str = "") -> None:
        slots = inputs.outcome_slots(self.study.layout, outcome)
        self._encrypt(out, Outcome(self.study.id, len(slots), _dated(source)), slots)

    def encrypt_features(
        self, features: Reals, labels: list[Label], out: Path, source: str = ""
    ) -> None:
        layout = self.study.layout
        diagonals = layout.diagonals(len(labels))
        count = layout.groups(len(labels), diagonals) * layout.blocks * diagonals
        slots, level = inputs.feature_slots(layout, features), self.study.circuit.feature_level
        self._encrypt(out, Features(self.study.id, count, _dated(source), labels), slots, level)

    def evaluate(
        self, keys: Path, covariates: Path, outcome: Path, features: Path, out: Path
    ) -> None:
        study, layout, load = self.study, self.study.layout, self._key.load
        heading, genotypes = self._open(features, Features)
        clinic, rows = self._open(covariates, Covariates)
        registry, statuses = self._open(outcome, Outcome)
        known, cases = list(map(load, rows)), list(map(load, statuses))
        for key in self._open(keys, EvaluationKeys)[1]:
            self._key.add_key(key)
        count = len(heading.labels)
        results = scan(study.circuit, layout, known, cases, map(load, genotypes), count)
        messages = DIAGNOSTICS + 2 * layout.groups(count, layout.diagonals(count))
        sources = [f"{type(h).__name__.lower()}: {h.source}" for h in (clinic, registry, heading)]
        first = pack(Results(study.id, messages, sources, heading.labels))
        streams.write(out, first, (result.to_bytes() for result in results))

    def decrypt(self, secret_file: Path, results: Path) -> tuple[Results, Findings]:
        secret = ckks.SecretKey.from_bytes(secret_file.read_bytes())
        heading, messages = self._open(results, Results)
        slots, study = map(secret.decrypt, messages), self.study
        return heading, interpret(study.circuit, study.layout, len(heading.labels), slots)

    def _encrypt(
        self, out: Path, heading: Heading, slots: Iterable[Reals | float], level: int | None = None
    ) -> None:
        streams.write(out, pack(heading), (self._key.encrypt(v, level).to_bytes() for v in slots))

    def _open(self, path: Path, kind: type[Kind]) -> tuple[Kind, Iterator[bytes]]:
        heading = unpack(next(streams.read(path, 1)), kind)
        if heading.study != self.study.id:
            raise InputError(f"{path} belongs to another study: make it with this public key")
        return heading, streams.read(path, heading.messages, skip=1)


def _dated(source: str) -> str:
    return f"{source}, encrypted {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
