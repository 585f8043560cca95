"""The patient's part: the only one that decrypts."""

from __future__ import annotations  # so that the other parties load no decryption

from decimal import Decimal

from examples.risk_scores.cloud import EncryptedScore
from examples.risk_scores.weights import SCALE
from hushmeter_core import labhe


def decrypt(master: labhe.MasterKey, result: EncryptedScore) -> Decimal:
    senders = [labhe.Sender.from_bytes(sender, master.public) for sender in result.senders]
    genotypes, weights = (sender.input_vector(result.values, 0) for sender in senders[:2])
    program = genotypes @ weights + senders[2].input(0)
    score = labhe.Ciphertext.from_bytes(result.score, master.public)
    return Decimal(labhe.Decryptor(master, senders).decrypt(program, score)) / SCALE
