"""Whoever has the public key encrypts rows, or a model."""

from hushmeter_core.errors import DegreeError
from hushmeter_core.lattice_data import encoding, inputs, messages
from hushmeter_core.lattice_data.inputs import Coefficients, Number, Table
from hushmeter_core.lattice_data.public import residues_of


class Contributor:
    """Encrypts under an owner's public key. It keeps no state, and cannot decrypt."""

    def __init__(self, public_key: bytes) -> None:
        self._key_id, self.parameters, self._residues = residues_of(public_key)

    def encrypt(self, table: Table) -> bytes:
        """For `Server.add`. Give columns by name, rows, or the values of the only column."""
        columns = inputs.columns_of(self.parameters, table)
        lanes = self.parameters.lanes
        batches = [
            self._batch([column[start : start + lanes] for column in columns])
            for start in range(0, len(columns[0]), lanes)
        ]
        return messages.pack(self._key_id, messages.Contribution(batches))

    def encrypt_model(self, coefficients: Coefficients, intercept: Number = 0) -> bytes:
        """For `Server.scores`, which then does not learn the model."""
        require_degree_2(self.parameters.degree, "an encrypted model")
        encrypted = [
            self._encrypted(encoding.side_by_side(self.parameters, [number]))
            for number in inputs.model_of(self.parameters, coefficients, intercept)
        ]
        return messages.pack(self._key_id, messages.Model(encrypted))

    def _batch(self, columns: list[list[int]]) -> messages.Batch:
        parameters, rows = self.parameters, len(columns[0])
        to_mirror = columns if parameters.degree == 2 and rows > 1 else []
        return messages.Batch(
            rows,
            [self._encrypted(encoding.side_by_side(parameters, each)) for each in columns],
            [self._encrypted(encoding.mirrored(parameters, each)) for each in to_mirror],
        )

    def _encrypted(self, polynomial: encoding.Polynomial) -> messages.Encrypted:
        return [residue.encrypt(polynomial).to_string() for residue in self._residues]


def require_degree_2(degree: int, what: str) -> None:
    if degree < 2:
        raise DegreeError(f"{what} needs a product of ciphertexts: make a key with `degree=2`")
