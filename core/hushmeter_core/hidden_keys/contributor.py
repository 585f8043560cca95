"""Makes records for a requester, from its public key alone."""

from hushmeter_core.hidden_keys import encoding
from hushmeter_core.hidden_keys.messages import Keys, Record, checked_scenario
from hushmeter_core.hidden_keys.parameters import DATA_PRIMES
from hushmeter_core.hidden_keys.ring import the_ring
from hushmeter_core.lattice.library import seal


class Contributor:
    """Encrypts templates that only the owner of `public_key` can recognise."""

    def __init__(self, public_key: bytes) -> None:
        ring = the_ring()
        self._keys = Keys.from_bytes(public_key)
        self._relinearising = ring.relinearising.residues(self._keys.relinearising)
        self._encryptor = seal().Encryptor(ring.native, ring.public.load(self._keys.public))

    def encrypt(self, template: bytes, *, scenario: int, label: str = "") -> bytes:
        """A record of 128 bytes of template. Only the requester reads the label, with a distance.

        A record for scenario 1 carries evaluation keys. Those for 0 and 2 are alike, and do not.
        """
        stores_keys, form = checked_scenario(scenario) == 1, the_ring().ciphertext
        return Record(
            form.save(self._encryptor.encrypt(encoding.stored(template))),
            form.save(self._encryptor.encrypt(encoding.padding(label))),
            self._rerandomised_keys() if stores_keys else None,
        ).to_bytes()

    def _rerandomised_keys(self) -> Keys:
        """Each part gets an encryption of zero of its own, and a public key is just such a one.

        Always from the published keys, so that noise does not pile up.
        """
        ring = the_ring()
        public, *zeros = ring.zeros_like_keys(self._keys.public, 1 + len(DATA_PRIMES))
        sums = self._relinearising + ring.relinearising.residues(b"".join(zeros))
        return Keys(public, (sums % ring.relinearising.moduli).tobytes())
