"""Computes on contributions with the public key alone."""

from collections.abc import Iterator, Sequence

from hushmeter_core.errors import InputError
from hushmeter_core.lattice.context import Ciphertext
from hushmeter_core.lattice_data import inputs, messages
from hushmeter_core.lattice_data.contributor import require_degree_2
from hushmeter_core.lattice_data.evaluation import Evaluation, Rows
from hushmeter_core.lattice_data.inputs import Coefficients, Number
from hushmeter_core.lattice_data.packing import packed
from hushmeter_core.lattice_data.public import reading, residues_of


class Server:
    """Holds encrypted rows in memory, and gives answers that only the owner can open."""

    def __init__(self, public_key: bytes) -> None:
        self._key_id, self.parameters, self._residues = residues_of(public_key)
        self._evaluations = [Evaluation(self.parameters, residue) for residue in self._residues]
        self._checksums: set[bytes] = set()
        self._rows = 0

    @property
    def rows(self) -> int:
        return self._rows

    def add(self, contribution: bytes) -> range:
        """Take all of its rows or none, and return their places among the scores."""
        _, message = messages.unpack(messages.Contribution, contribution, self._key_id)
        checksum = bytes(contribution[-8:])
        if checksum in self._checksums:
            raise InputError("this contribution is in already; encrypt again to count rows twice")
        with reading(messages.Contribution):
            loaded = [self._loaded(batch) for batch in message.batches]
        added = range(self._rows, self._rows + sum(batch.rows for batch in message.batches))
        if added.stop > self.parameters.count:
            raise inputs.too_many_rows(self.parameters, added.stop)
        for at, evaluation in enumerate(self._evaluations):
            evaluation.batches += [batch[at] for batch in loaded]
        self._checksums.add(checksum)
        self._rows = added.stop
        return added

    def mean(self, *columns: str) -> bytes:
        """The sums of these columns, or of all, for `Owner.statistics`."""
        return self._sums(columns, degree=1)

    def variance(self, *columns: str) -> bytes:
        """Their sums of squares too, which give the variance and the standard deviation."""
        require_degree_2(self.parameters.degree, "a variance")
        return self._sums(columns, degree=2)

    def scores(self, model: Coefficients | bytes, intercept: Number | None = None) -> bytes:
        """Each row's linear score, for `Owner.predictions`. The model is plain, or encrypted."""
        self._require_rows()
        if isinstance(model, bytes | bytearray | memoryview):
            if intercept is not None:
                raise InputError("an encrypted model has its intercept: give it to `encrypt_model`")
            _, message = messages.unpack(messages.Model, bytes(model), self._key_id)
            require_degree_2(self.parameters.degree, "an encrypted model")
            with reading(messages.Model):
                models = self._by_residue(message.coefficients, len(self.parameters.columns) + 1)
            scores = list(map(Evaluation.encrypted_scores, self._evaluations, models))
        else:
            plain = inputs.model_of(self.parameters, model, 0 if intercept is None else intercept)
            scores = [evaluation.plain_scores(plain) for evaluation in self._evaluations]
        sizes = [rows.count for rows in self._evaluations[0].batches]
        packs = packed(self.parameters, self._residues, scores, sizes)
        return messages.pack(self._key_id, messages.Scores(self._rows, packs))

    def _sums(self, columns: Sequence[str], degree: int) -> bytes:
        self._require_rows()
        known = self.parameters.columns
        if unknown := [name for name in columns if name not in known]:
            raise InputError(f"there is no column {unknown[0]!r}; choose from {', '.join(known)}")
        names = list(dict.fromkeys(columns or known))

        def sums(evaluation: Evaluation) -> Iterator[Ciphertext]:
            for column in map(known.index, names):
                yield evaluation.total(column)
                if degree == 2:
                    yield evaluation.squares(column)

        sources = list(map(sums, self._evaluations))
        step = self._evaluations[0].longest
        packs = packed(self.parameters, self._residues, sources, [1] * degree * len(names), step)
        return messages.pack(self._key_id, messages.Sums(self._rows, degree, names, packs))

    def _loaded(self, batch: messages.Batch) -> list[Rows]:
        parameters = self.parameters
        if batch.rows > parameters.lanes:
            raise ValueError("more rows than lanes")
        width, is_mirrored = len(parameters.columns), parameters.degree == 2 and batch.rows > 1
        columns = self._by_residue(batch.columns, width)
        mirrors = self._by_residue(batch.mirrors, width if is_mirrored else 0)
        return [Rows(batch.rows, *each) for each in zip(columns, mirrors, strict=True)]

    def _by_residue(self, given: list[messages.Encrypted], how_many: int) -> list[list[Ciphertext]]:
        if len(given) != how_many or any(len(each) != len(self._residues) for each in given):
            raise ValueError("the wrong number of ciphertexts")
        return [
            [residue.context.load(each[at]) for each in given]
            for at, residue in enumerate(self._residues)
        ]

    def _require_rows(self) -> None:
        if not self._rows:
            raise InputError("the server has no rows yet; `add` a contribution first")
