"""Labeled homomorphic encryption for polynomials of degree 2. The manual is docs/library.md.

The scheme is Barbosa, Catalano and Fiore's, over Joye-Libert. The names that can decrypt load on
first use, so an encryptor or an evaluator never loads master decryption.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from hushmeter_core.joye_libert import PublicKey
from hushmeter_core.labhe.ciphertext import Ciphertext
from hushmeter_core.labhe.encryption import Encryptor, Sender
from hushmeter_core.labhe.label import Label
from hushmeter_core.labhe.offline import OfflineCiphertext, OfflineVector
from hushmeter_core.labhe.program import Program
from hushmeter_core.labhe.vector import CiphertextVector, InputVector

__all__ = [
    "Ciphertext",
    "CiphertextVector",
    "Decryptor",
    "Encryptor",
    "InputVector",
    "Label",
    "MasterKey",
    "OfflineCiphertext",
    "OfflineVector",
    "Program",
    "ProgramKey",
    "PublicKey",
    "SecretKey",
    "Sender",
]

if TYPE_CHECKING:
    from hushmeter_core.labhe.decryption import Decryptor, ProgramKey
    from hushmeter_core.labhe.single_user import SecretKey
    from hushmeter_core.master import MasterKey
else:
    _LAZY = {
        "Decryptor": "hushmeter_core.labhe.decryption",
        "MasterKey": "hushmeter_core.master",
        "ProgramKey": "hushmeter_core.labhe.decryption",
        "SecretKey": "hushmeter_core.labhe.single_user",
    }

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)
