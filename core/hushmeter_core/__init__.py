"""The schemes and formats that all parties share. Nothing here does I/O.

`hushmeter_core.labhe` is the public library. This file imports nothing, so that a gateway or a
cloud can use the package without loading master decryption.
"""
