"""The figures of `bench.evaluator` and `bench.gateway`, as tables and targets."""

import io
from contextlib import redirect_stdout

from bench import evaluator, gateway, joye_libert
from bench.figures import Figures, Target


def run_evaluator(figures: Figures, log_terms: int) -> None:
    with redirect_stdout(io.StringIO()):  # it prints the same figures as plain text
        found = evaluator.measure(log_terms)
    figures.add(
        "Montgomery arithmetic, microseconds each",
        ["bits", "operation", *found.kernels[0].product],
        [
            [kernels.bits, operation, *times.values()]
            for kernels in found.kernels
            for operation, times in (("product", kernels.product), ("square", kernels.square))
        ],
    )
    figures.add(
        "Encryption, microseconds each on one core",
        ["parameters", "two `powmod` calls", "ours, one", "ours, in a batch", "ratio"],
        [
            [o.params, o.two_powmods, o.encrypt, o.encrypt_many, o.encryption_ratio]
            for o in found.operations
        ],
    )
    figures.add(
        "Decryption, microseconds each on one core",
        ["parameters", "bit by bit", "ours, one", "ours, in a batch", "ratio", "unseal a seed"],
        [
            [o.params, o.bit_by_bit, o.decrypt, o.decrypt_many, o.decryption_ratio, o.unseal_many]
            for o in found.operations
        ],
    )
    figures.add(
        "Multi-exponentiation with 128-bit exponents, microseconds a term",
        ["parameters", "groups", "terms in each", "`powmod`", "one core", "ratio", "two cores"],
        [
            [c.params, c.groups, c.length, c.powmod, c.one_core, c.ratio, c.two_cores]
            for c in found.comparisons
        ],
    )
    encryption, decryption = joye_libert.ENCRYPTION_TARGET, joye_libert.DECRYPTION_TARGET
    ours = found.operations[0]
    for work, ratio, limit, unit in (
        ("encryption, in a batch", ours.encryption_ratio, encryption, "times two `powmod` calls"),
        ("decryption, in a batch", ours.decryption_ratio, decryption, "times bit by bit"),
    ):
        figures.targets.append(Target(work, ratio, "at least", limit, unit, full_size=True))
    work, unit = f"the evaluator alone, 2^{log_terms} terms", "times a `gmpy2.powmod` a term"
    ratio, full_size = found.comparisons[0].ratio, log_terms >= evaluator.TARGET_LOG_TERMS
    figures.targets.append(Target(work, ratio, "at least", evaluator.TARGET_RATIO, unit, full_size))


def run_gateway(figures: Figures, meters: int) -> None:
    found = gateway.measure(meters)
    stages = [
        ("a bare paho subscriber", found.paho_seconds),
        ("the gateway: durable and receipted", found.receipted_seconds),
        ("and filed, closed and folded", found.folded_seconds),
        ("and stored at the cloud", found.forwarded_seconds),
    ]
    figures.add(
        f"{found.frames:,} lean frames of {meters:,} meters, through one broker",
        ["receiver", "frames a second", "of paho's rate"],
        [[name, found.frames / seconds, found.paho_seconds / seconds] for name, seconds in stages],
        f"The gateway's peak memory is {found.peak_bytes / 1e6:.0f} MB.",
    )
    work, unit = "gateway, durable, lean frames", "of a bare paho subscriber's rate"
    figures.targets.append(
        Target(work, found.ratio, "at least", gateway.TARGET_RATIO, unit, meters >= gateway.METERS)
    )
