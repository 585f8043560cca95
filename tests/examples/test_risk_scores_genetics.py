"""Alleles, strands, ploidy and file forms: tiny files, with scores worked out on paper."""

import gzip
import os
import re
import signal
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from bed_reader import to_bed
from click.testing import CliRunner
from cyvcf2 import VCF, Writer

from examples.risk_scores import vcf_file
from examples.risk_scores.__main__ import main
from hushmeter_core import labhe

COLUMNS = "chr_name chr_position effect_allele other_allele effect_weight"
DOSAGES = "dosage_0_weight dosage_1_weight dosage_2_weight"
LENIENT = "--min-overlap 0 --min-called 0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, master):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(labhe.MasterKey, "generate", lambda params: master)  # it takes seconds


def vcf(records, name="patient.vcf", header=""):
    """Records are `CHROM POS REF ALT GT`, between semicolons."""
    lines = [
        f"##fileformat=VCFv4.2{header}",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT p",
        *("{} {} . {} {} . . . GT {}".format(*record.split()) for record in records.split(";")),
    ]
    Path(name).write_text("\n".join(lines).replace(" ", "\t") + "\n")
    return name


def plink(records):
    """Records are `CHROM POS A1 A2 COPIES_OF_A1`."""
    *columns, copies = zip(*(record.split() for record in records.split(";")), strict=True)
    names = "chromosome", "bp_position", "allele_1", "allele_2"
    to_bed(
        "patient.bed", np.array([copies], float), dict(zip(names, map(list, columns), strict=True))
    )
    return "patient.bed"


def pgs(rows, columns="", header=""):
    """An underscore is an empty cell."""
    lines = [
        f"{COLUMNS} {columns}".split(),
        *(row.replace("_", "\0").split() for row in rows.split(";")),
    ]
    Path("score.txt").write_text(
        header + "".join("\t".join(x) + "\n" for x in lines).replace("\0", "")
    )
    return "score.txt"


def demo(genotypes, weights, options=LENIENT, status=0):
    line = f"demo --genotypes {genotypes} --weights {weights} --build GRCh38 {options}"
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return (Decimal(result.stdout.split()[1]) if status == 0 else None), result.stderr


def count(report, fate):
    return sum(map(int, re.findall(rf"(\d+)  .*{re.escape(fate)}", report)))


@pytest.mark.parametrize(
    ("record", "row", "score", "fate"),
    [
        ("chr2 5 A G 1|1", "2 5 G A 1e-05", "0.00002", "is ALT"),
        ("2 5 a g 0/0", "Chr2 5 A g -3", "-6", "REF (swapped)"),
        ("2 5 A G 0/1", "2.0 5.0 G A +.5", "0.5", "is ALT"),
        ("2 5 A G ./.", "2 5 A G 3", "0", "no call"),
        ("2 5 A G 0/.", "2 5 A G 3", "0", "no call"),
        ("2 5 A G 1/1", "2 5 C T 3", "6", "ALT, strand flipped"),
        ("2 5 A G 0/0", "2 5 T C 3", "6", "REF (swapped), strand flipped"),
        ("2 5 A G 1/1", "2 5 G T 3", "0", "unmatched alleles"),
        ("2 5 A G 0/1", "2 5 G _ 3", "3", "is ALT"),
        ("2 5 A G 1/1", "2 5 C _ 3", "0", "unmatched alleles"),
        ("2 5 A T 1/1", "2 5 T A 3", "0", "A/T or C/G"),
        ("2 5 A G,C 1/2", "2 5 C A 3", "3", "is ALT"),
        ("2 5 A G,C 0/2", "2 5 A G 3", "3", "third allele"),
        ("2 5 A G,C 0/0", "2 5 A _ 3", "0", "several loci"),
        ("2 5 CAT C,CGAT 2/2", "2 5 CG C 3", "6", "is ALT"),
        ("2 5 AG A 1/1", "2 5 T TC 3", "0", "unmatched alleles"),
        ("2 5 AG A 1/1; 2 5 A AG 0/0", "2 5 A AG 3", "0", "several loci"),
        ("2 5 A G 1/1; 2 5 A G 0/1; 2 5 A G 1/1", "2 5 G A 3", "0", "disagree"),
        ("2 5 A G ./.; 2 5 A G 0/1; 2 5 A G 1/0", "2 5 G A 3", "3", "is ALT"),
        ("2 5 A G 1/1", "2 5 G A 3; 2 5 A G 4", "0", "shares its locus"),
        ("chrX 5 A G 1", "23 5 G A 3", "6", "haploid"),
        ("chrY 5 A G 0", "Y 5 A G 3", "3", "haploid"),
        ("chrM 5 A G 1/1", "MT 5 G A 3", "3", "is ALT"),
        ("2 5 A G 1/1", "_ _ G A 3", "0", "no position"),
        ("2 5 A <DEL> 1/1", "2 5 G A 3", "0", "not among the loci"),
        ("2 5 A G 1/1", "2 5 G A 1000", "2000", "is ALT"),
        ("2 5 A G 1/1", "2 5 G A 0.0000000000016", "0.000000000004", "is ALT"),
    ],
)
def test_a_variant(record, row, score, fate):
    found, report = demo(vcf(f"1 1 C T 0/1; {record}"), pgs(f"1 1 T C 100; {row}"))
    assert found == 100 + Decimal(score) and count(report, fate)


def test_ambiguous_variants_are_kept_on_request():
    assert demo(vcf("2 5 A T 1/1"), pgs("2 5 T A 3"), "--keep-ambiguous")[0] == 6


@pytest.mark.parametrize(
    ("write", "records", "score", "fate"),
    [
        (vcf, "2 5 G A 0/0", 2, "alleles swapped"),
        (vcf, "2 5 T C 1/1", 0, "unmatched alleles"),
        (vcf, "2 5 A C 0/0; 2 5 A G 0/1", 11, "called"),
        (vcf, "2 5 A . 0/0", 20, "one allele"),
        (vcf, "2 5 A <NON_REF> 0/0", 20, "one allele"),
        (vcf, "2 9 C CT 1/1", 0, "unmatched alleles"),
        (vcf, "2 5 T C 1/1; 2 7 A T 1/1", 0, "A/T or C/G"),
        (plink, "2 9 0 C 0", 0, "unmatched alleles"),
        (plink, "2 5 G A 2", 2, "called"),
        (plink, "2 5 A G 2", 20, "alleles swapped"),
        (plink, "2 5 G A nan", 0, "no call"),
        (plink, "2 5 0 G 0", 2, "one allele"),
        (plink, "2 5 T C 2", 20, "strand flipped"),
        (plink, "2 5 C T 2; 2 7 T A 2", 2, "A/T or C/G"),
        (plink, "2 7 T A 2", 200, "called"),
        (plink, "2 9 CT C 0", 2000, "alleles swapped"),
    ],
)
def test_the_laboratorys_file_differs_from_the_loci(write, records, score, fate):
    sites = vcf("1 1 C T .; 2 5 A G .; 2 7 A T .; 2 9 CT C .", "sites.vcf")
    genotypes = write(f"{'1 1 C T 0/0' if write is vcf else '1 1 T C 0'}; {records}")
    weights = pgs("2 5 G A _ 20 11 2; 2 7 T A 100; 2 9 C CT 1000", DOSAGES)
    found, report = demo(
        genotypes, weights, f"{LENIENT} --sites {sites} --keep-ambiguous --non-additive"
    )
    assert found == score and count(report.partition("provider")[0], fate)


def test_a_deletion_does_not_stand_in_for_the_insertion():
    sites = vcf("2 9 CT C .; 2 9 C CT .", "sites.vcf")
    _, report = demo(plink("2 9 C CT 2"), pgs("1 1 T C 1"), f"{LENIENT} --sites {sites}", 1)
    assert count(report, "called") == count(report, "missing: unmatched") == 1


def test_absent_loci_are_missing_unless_taken_as_ref():
    files = vcf("1 1 C T 0/1; 2 1 C T 0/1"), pgs("1 1 T C 1; 2 5 A G 10")
    sites = f"--sites {vcf('1 1 C T .; 2 5 A G .', 'sites.vcf')}"
    assert "--min-called" in demo(*files, sites, status=1)[1]
    assert demo(*files, f"{sites} --min-called 0.5")[0] == 1
    assert demo(*files, f"{sites} --absent-is-ref")[0] == 21


@pytest.mark.parametrize(
    ("record", "score"),
    [("3 1 C T 0/1", 1), ("2 4 CA TG 1/1", 1), ("2 3 CCA C ./.", 1), ("2 3 CCA C 0/0", 21)],
)
def test_only_a_locus_that_was_read_and_not_overlapped_is_taken_as_ref(record, score):
    files = vcf(f"1 1 C T 0/1; {record}"), pgs("1 1 T C 1; 2 5 A G 10")
    sites = vcf("1 1 C T .; 2 5 A G .", "sites.vcf")
    assert demo(*files, f"{LENIENT} --sites {sites} --absent-is-ref")[0] == score


def test_plink_loci_have_no_ref_and_a_familys_are_not_published():
    files = vcf("1 1 C T 0/1"), pgs("1 1 T C 1")
    assert "from a VCF" in demo(*files, f"--sites {plink('1 1 T C 1')} --absent-is-ref", 1)[1]
    line = "loci patient.bim --build GRCh38 --out loci.bin"
    Path("patient.fam").write_text("f a 0 0 1 0\nf b 0 0 2 0\nf c a b 1 0\n")
    assert "few people's" in CliRunner().invoke(main, line).stderr
    Path("patient.fam").unlink()
    assert CliRunner().invoke(main, line).exit_code == 0


@pytest.mark.parametrize("line", ["", "#a note", "1 2 . C T . . . GT 0/0 1/1", "1 2 . C"])
def test_a_line_that_is_no_record_is_named(line):
    with Path(vcf("1 1 C T 0/1")).open("a") as file:
        file.write(line.replace(" ", "\t") + "\n")
    assert "line 5 is no record" in demo("patient.vcf", pgs("1 1 T C 1"), status=1)[1]


def test_a_crash_of_the_reader_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(vcf_file, "_genotype", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert "crashed" in demo(vcf("1 1 C T 0/1"), pgs("1 1 T C 1"), status=1)[1]


@pytest.mark.parametrize(
    ("call", "score"), [("0/0", 1000), ("0/1", 1110), ("1/1", 121), ("./.", "986.3125")]
)
def test_models_and_imputation(call, score):
    genotypes = vcf("9 9 C T 0/0; " + "; ".join(f"1 {n} A G {call}" for n in range(1, 5)))
    rows = "1 1 G A 1 _ TRUE 0.25; 1 2 G A 10 False _ 0.25; 1 3 G A 100 True False 0.25"
    weights = pgs(
        f"{rows}; 1 4 A G 1000 1 0 0.75", "is_dominant is_recessive allelefrequency_effect"
    )
    # Missing: 1/16 + 10 * 2/4 + 100 * 7/16 + 1000 * 15/16.
    assert demo(genotypes, weights, f"{LENIENT} --non-additive --impute")[0] == Decimal(score)


@pytest.mark.parametrize(
    ("header", "score"), [("GRCh38 hg19", 1), ("GRCh37 GRCh38", 2), ("hg38 GRCh38", 2)]
)
def test_positions_are_those_of_the_locis_build(header, score):
    lines = "#genome_build={}\n#HmPOS_build={}\n".format(*header.split())
    weights = pgs("1 1 G _ 1 1 2 A", "hm_chr hm_pos hm_inferOtherAllele", lines)
    assert demo(vcf("1 1 A G 0/1; 1 2 A G 1/1; 1 2 C G 0/0"), weights)[0] == score


def test_files_as_other_programs_save_them():
    text = Path(pgs("1 1 T C 0.5; _ _ _ _ _", header="#genome_build=hg38\t\t\n\n")).read_text()
    Path("score.txt").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    assert demo(bcf(), "score.txt", "")[0] == 1


@pytest.mark.parametrize("line", ["1\t.\t0\t1\tT\tC \r\n", "1 . 0 1 T C\n"])
def test_plink_files_with_spaces(line):
    genotypes = plink("1 1 T C 2")
    Path("patient.bim").write_text(line)
    Path("patient.fam").write_text("f\tp\t0\t0\t0\t-9\n")
    assert demo(genotypes, pgs("1 1 T C 1"), "--sample p")[0] == 2


@pytest.mark.parametrize("lines", ["1 . 0 1 T C", "1 . 0 1 T C\n1 . 0 2 T", "1 . 1 T C\n1 . 2 T C"])
def test_a_bim_file_that_does_not_fit_is_refused(lines):
    genotypes = plink("1 1 T C 2; 1 2 T C 2")
    Path("patient.bim").write_text(lines)
    assert "cannot be read" in demo(genotypes, pgs("1 1 T C 1"), status=1)[1]


def bcf():
    source = VCF(vcf("1 1 C T 1/1", header="\n##contig=<ID=1>"))
    writer = Writer("patient.bcf", source, mode="wb")
    writer.write_record(next(source))
    writer.close()
    return "patient.bcf"


def test_a_compressed_file_that_lacks_its_end_is_refused():
    Path("cut.bcf").write_bytes(Path(bcf()).read_bytes()[:-28])
    assert "truncated" in demo("cut.bcf", pgs("1 1 T C 1"), status=1)[1]


@pytest.mark.parametrize(
    ("rows", "columns", "options", "cause"),
    [
        ("1 1 T C 0,5", "", "", "line 2: effect_weight is no number"),
        ("1 1 T C 1; 1 2 T C NaN", "", "", "line 3: effect_weight is no number"),
        ("1 1 T C", "", "", "effect_weight is no number"),
        ("1 1 T C 1001", "", "", "from -1000 to 1000"),
        ("1 1e0 T C 1", "", "", "not a whole number"),
        ("1 1 T C 1 2", "", "", "cannot be read"),
        ("1 1 T C 1 2", "effect_weight", "", "two columns"),
        ("1 1 T C 1 True", "IS_Haplotype", "", "--skip-complex"),
        ("1 1 T C 1 True", "is_interaction", "--skip-complex", "only 0 of 1"),
        ("1 1 T C 1 men", "inclusion_criteria", "", "--skip-complex"),
        ("1 1 T C 1 perhaps", "is_dominant", "", "neither True nor False"),
        ("1 1 T C 1 True True", "is_dominant is_recessive", "", "choose one"),
        ("1 1 T C 1 recessive", "effect_type", "", "--non-additive"),
        ("1 1 T C 1 A; 1 2 T C 1 B", "accession", "", "several scores"),
        ("1 1 T C 1", "", "--impute", "no allelefrequency_effect"),
        ("1 1 T C 1; 1 2 T C 1", "", "", "--min-overlap"),
    ],
)
def test_a_scoring_file_is_refused(rows, columns, options, cause):
    assert cause in demo(vcf("1 1 C T 0/1"), pgs(rows, columns), options, status=1)[1]


@pytest.mark.parametrize(
    ("records", "header", "cause"),
    [
        ("1 1 C T 0/1/1", "", "more than two copies"),
        ("1 1 C T 0/2", "", "does not list"),
        ("1 1 C T 0/1; 1 2 C T x/y", "", "cannot be read"),
        ("1 1 C T 0/1; 2 x C T 0/1", "", "cannot be read"),
        ("1 1 C T 0/1; 2 2 C T x/y", "", "cannot be read"),
        ("1 1 C T 0/1", "\n##contig=<ID=chr1,length=249250621>", "lengths of GRCh37"),
        ("1 1 C T 0/1", "\n##contig=<ID=X,length=155270560>", "lengths of GRCh37"),
        ("1 1 C T 0/1; 2 2 C T x/y", "\n##contig=<ID=1>", "error parsing"),
        ("1 1 C T 0/1; 2 x C T 0/1", "\n##contig=<ID=1>", "error parsing"),
    ],
)
def test_a_genotype_file_is_refused(records, header, cause):
    assert cause in demo(vcf(records, header=header), pgs("1 1 T C 1"), status=1)[1]
