"""A seeded VCF file and scoring file, with the flaws that real ones have."""

from decimal import Decimal
from pathlib import Path

import numpy as np

BUILD = "GRCh38"
_PAIRS = ["AG", "GA", "CT", "TC", "AC", "CA", "GT", "TG"]
_GENOTYPES = ["0/0", "0/1", "1/1"]
_OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def write_inputs(folder: Path, loci: int, seed: int) -> tuple[Path, Path, Decimal]:
    """Returns the two files, and the score that they were made to give."""
    random = np.random.default_rng(seed)
    frequencies = random.uniform(0.05, 0.5, loci)
    columns = (
        random.integers(len(_PAIRS), size=loci),
        random.binomial(2, frequencies),
        random.normal(0, 0.01, loci),
        frequencies,
        *(random.random(loci) < share for share in (0.01, 0.3, 0.02, 0.01)),
    )
    genotypes, scores, score = folder / "patient.vcf", folder / "score.txt", Decimal(0)
    with genotypes.open("w") as vcf, scores.open("w") as pgs:
        vcf.write('##fileformat=VCFv4.3\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        vcf.writelines(f"##contig=<ID=chr{n}>\n" for n in range(1, 23))
        vcf.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tpatient\n")
        pgs.write(f"#genome_build={BUILD}\nchr_name\tchr_position\teffect_allele\tother_allele\t")
        pgs.write("effect_weight\tallelefrequency_effect\n")
        for n, row in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            pair, copies, weight, frequency, missing, swapped, flipped, unmatched = row
            chromosome, position, (ref, alt) = 1 + 22 * n // loci, 1000 + 10 * n, list(_PAIRS[pair])
            call = "./." if missing else _GENOTYPES[copies]
            vcf.write(f"chr{chromosome}\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\tGT\t{call}\n")
            alleles = f"{alt}\t{ref}"
            if swapped:
                alleles, copies, frequency = alleles[::-1], 2 - copies, 1 - frequency
            if flipped:
                alleles = alleles.translate(_OTHER_STRAND)
            if unmatched:
                alleles += "TT"
            pgs.write(f"{chromosome}\t{position}\t{alleles}\t{weight:.6e}\t{frequency:.4f}\n")
            if not missing and not unmatched:
                score += copies * Decimal(f"{weight:.6e}")
    return genotypes, scores, score
