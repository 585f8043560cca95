"""Genetic risk scores beside Barbosa, Catalano and Fiore's section 7.2: 30,000 SNPs on one core,
and a million as map-reduce on Dask."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench import processes
from bench.figures import Cell, Figures, Target, conclude, machine, require
from bench.timing import timed
from examples.risk_scores import cloud, patient, steps, synthetic
from examples.risk_scores.terms import Rules
from examples.risk_scores.weights import error_bound
from hushmeter_cloud.vectors import inner_product
from hushmeter_core import labhe

SNPS, MANY_SNPS = 30_000, 1_000_000
PAPER_SECONDS, PAPER_MANY_SECONDS = 47, 180


def whole_test(params: str, snps: int, workers: int | None) -> list[float]:
    """Each party's seconds, from file to file, and the MB that the cloud holds."""
    master = labhe.MasterKey.generate(params)
    with TemporaryDirectory() as name:
        loci, public, ours, theirs = (Path(name, file) for file in ("loci", "pub", "lab", "test"))
        vcf, pgs, expected = synthetic.write_inputs(Path(name), snps, seed=1)
        steps.list_loci(vcf, synthetic.BUILD, False, loci)
        public.write_bytes(master.public.to_bytes())
        laboratory = timed(
            lambda: steps.encrypt_genotypes(vcf, None, False, 0, loci, public, ours)
        )[0]
        provider = timed(lambda: steps.encrypt_weights(pgs, Rules(), 0, loci, public, theirs))[0]
        with cloud.dask_client(workers) as client:
            evaluation, result = timed(partial(cloud.evaluate, ours, theirs, client))
        size = (ours.stat().st_size + theirs.stat().st_size) / 1e6
    decryption, score = timed(partial(patient.decrypt, master, result))
    require(abs(score - expected) <= error_bound(snps, impute=False), f"the test of {snps} SNPs")
    return [laboratory, provider, evaluation, decryption, size]


def phases(snps: int) -> list[float]:
    """Milliseconds of the library's offline and online parts, on two values for each SNP."""
    master, values = labhe.MasterKey.generate("jl2048"), np.arange(2 * snps) % 3
    encryptor = labhe.Encryptor(master.public, 2)
    preparing, offline = timed(partial(encryptor.prepare_vector, len(values), 0))
    encrypting, vector = timed(partial(offline.encrypt, values))
    inputs = encryptor.sender.input_vector(len(values), 0)
    result = inner_product(vector, vector).rerandomised()
    masking, key = timed(
        lambda: labhe.Decryptor(master, [encryptor.sender]).prepare(inputs @ inputs)
    )
    decrypting, answer = timed(partial(key.decrypt, result))
    require(answer == values @ values, "the inner product")
    return [1000 * seconds for seconds in (preparing, encrypting, masking, decrypting)]


def run(figures: Figures, snps: int, many: int) -> None:
    with processes.worker(1) as worker:
        small = {p: worker.submit(whole_test, p, snps, None).result() for p in ("jl2048", "jl3072")}
        split = worker.submit(phases, snps).result()
    workers = len(processes.cores())
    large = whole_test("jl2048", many, workers)
    rows: list[list[Cell]] = [
        [f"{snps:,}, jl2048, one core", *small["jl2048"]],
        [f"{snps:,}, jl3072, one core", *small["jl3072"]],
        [f"{SNPS:,}, the paper", 45, None, PAPER_SECONDS, 0.09, 32],
        [f"{many:,}, jl2048, {workers} Dask processes", *large],
        [
            f"{MANY_SNPS:,}, the paper's estimate, 10 servers",
            None,
            None,
            PAPER_MANY_SECONDS,
            None,
            1063,
        ],
    ]
    figures.add(
        "A whole test",
        ["SNPs", "laboratory, s", "provider, s", "cloud, s", "patient, s", "uploads, MB"],
        rows,
        "One run each. Ours include reading, matching and writing files, but not starting Dask.",
    )
    names = ["encrypt, offline", "encrypt, online", "decrypt, offline", "decrypt, online"]
    figures.add(
        "Offline and online, in milliseconds",
        ["SNPs", *names],
        [[f"{snps:,}, jl2048, one core", *split], [f"{SNPS:,}, the paper", 45_000, 24, 90, 3]],
    )
    figures.targets += [
        Target(
            f"the cloud, {snps:,} SNPs",
            small["jl2048"][2],
            "under",
            PAPER_SECONDS,
            "s",
            snps == SNPS,
        ),
        Target(
            f"the cloud, {many:,} SNPs",
            large[2],
            "under",
            PAPER_MANY_SECONDS,
            "s",
            many == MANY_SNPS,
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench.examples.risk_scores", description=__doc__
    )
    parser.add_argument("--small", action="store_true", help="a hundredth of the SNPs")
    parser.add_argument(
        "--out", type=Path, default=Path("build/bench"), metavar="DIR", help="for JSON"
    )
    options, figures = parser.parse_args(), Figures("risk_scores")
    print(f"{machine()}\n", flush=True)
    share = 100 if options.small else 1
    run(figures, SNPS // share, MANY_SNPS // share)
    figures.save(options.out)
    conclude(figures.targets)


if __name__ == "__main__":
    main()
