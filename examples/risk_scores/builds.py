"""Genome builds: their names, and how a VCF header gives one away."""

BUILDS = ("GRCh37", "GRCh38")

_NAMES = {"grch37": "GRCh37", "hg19": "GRCh37", "hg37": "GRCh37"}
_NAMES |= {"grch38": "GRCh38", "hg38": "GRCh38"}
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
_LENGTHS = {
    "GRCh37": """
        249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022
        141213431 135534747 135006516 133851895 115169878 107349540 102531392 90354753
        81195210 78077248 59128983 63025520 48129895 51304566 155270560 59373566""",
    "GRCh38": """
        248956422 242193529 198295559 190214555 181538259 170805979 159345973 145138636
        138394717 133797422 135086622 133275309 114364328 107043718 101991189 90338345
        83257441 80373285 58617616 64444167 46709983 50818468 156040895 57227415""",
    "NCBI36": "247249719",
    "T2T-CHM13": "248387328",
}

BUILD_BY_LENGTH = {
    (chromosome, int(length)): build
    for build, lengths in _LENGTHS.items()
    for chromosome, length in zip(_CHROMOSOMES, lengths.split(), strict=False)
}
"""Another length says nothing: PLINK writes one that just covers the file's positions."""


def build_of(name: str) -> str | None:
    """None where a file does not say."""
    return None if name in ("", "NR") else _NAMES.get(name.lower().partition(".")[0], name)
