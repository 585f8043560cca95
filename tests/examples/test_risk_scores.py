"""The genetic risk scores, through the commands and their files."""

import gzip
import re
import shlex
import shutil
import sys
import zipfile
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from examples.risk_scores import cloud, demo, synthetic, uploads
from examples.risk_scores.__main__ import main
from hushmeter_core import labhe
from support.homes import ROOT, run, shared_file

README = ROOT / "examples/risk_scores/README.md"
TO_PATIENT = "--loci loci.bin --to patient.pub"


def invoke(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def score_of(genotypes, weights, options=""):
    Path("score.enc").unlink(missing_ok=True)
    invoke(f"evaluate {genotypes} {weights} {options} --out score.enc")
    return Fraction(invoke("decrypt score.enc --key patient.key").stdout)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, master):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(labhe.MasterKey, "generate", lambda params: master)  # it takes seconds
    return tmp_path


@pytest.fixture
def expected(folder, monkeypatch):
    """Both uploads are made, in three shards."""
    monkeypatch.setattr(uploads, "VALUES_PER_SHARD", 50)
    _, _, score = synthetic.write_inputs(folder, 60, seed=3)
    lines = Path("patient.vcf").read_text().splitlines()
    Path("sites.vcf").write_text("".join("\t".join(x.split("\t")[:8]) + "\n" for x in lines))
    invoke("loci sites.vcf --build GRCh38 --out loci.bin")
    invoke("keygen patient.key patient.pub")
    invoke(f"genotypes patient.vcf {TO_PATIENT} --out g.enc")
    invoke(f"weights score.txt {TO_PATIENT} --out w.enc")
    return Fraction(score)


def test_the_score_is_the_same_here_on_dask_and_on_a_given_scheduler(expected):
    assert abs(score_of("g.enc", "w.enc") - expected) <= 60e-12
    assert Path("patient.key").stat().st_mode & 0o777 == 0o600
    with cloud.dask_client(2) as client:
        address = client.scheduler.address
        assert address.startswith("tcp://127.0.0.1:")
        first = Path("score.enc").read_bytes()
        assert score_of("g.enc", "w.enc", f"--scheduler {address}") == score_of("g.enc", "w.enc")
        assert Path("score.enc").read_bytes() != first
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 4


def test_an_upload_shows_neither_its_test_nor_a_label_of_another(expected):
    Path("one.txt").write_text("".join(Path("score.txt").read_text().splitlines(True)[:3]))
    invoke(f"weights one.txt {TO_PATIENT} --out one.enc")
    invoke(f"weights score.txt {TO_PATIENT} --out again.enc")
    paths = [Path(name) for name in ("w.enc", "one.enc", "again.enc")]
    assert len({path.stat().st_size for path in paths}) == 1
    headers = [uploads.read_header(path, uploads.WeightUpload) for path in paths]
    assert (
        len({uploads.read_shard(p, h, 0).first for p, h in zip(paths, headers, strict=True)}) == 3
    )
    assert score_of("g.enc", "again.enc") == score_of("g.enc", "w.enc")


def test_mixed_up_and_damaged_files_are_refused(expected, other_master):
    Path("other.pub").write_bytes(other_master.public.to_bytes())
    Path("other.key").write_bytes(other_master.to_bytes())
    invoke("loci sites.vcf --build GRCh37 --out other.bin")
    invoke("genotypes patient.vcf --loci other.bin --to patient.pub --out other-loci.enc")
    invoke("weights score.txt --loci loci.bin --to other.pub --out other-patient.enc")
    data = Path("g.enc").read_bytes()
    Path("cut.enc").write_bytes(data[:-100])
    Path("flipped.enc").write_bytes(data[:9000] + bytes([data[9000] ^ 1]) + data[9001:])
    with zipfile.ZipFile("g.enc") as whole, zipfile.ZipFile("shuffled.enc", "w") as shuffled:
        for name, source in {"header": "header", "0": "50", "50": "0", "100": "100"}.items():
            shuffled.writestr(name, whole.read(source))
    score_of("g.enc", "w.enc")
    for line, cause in {
        "evaluate g.enc other-patient.enc --out x": "different patients",
        "evaluate other-loci.enc w.enc --out x": "different lists of loci",
        "evaluate w.enc g.enc --out x": "expected the kind 'GenotypeUpload'",
        "evaluate cut.enc w.enc --out x": "damaged",
        "evaluate flipped.enc w.enc --out x": "damaged",
        "evaluate shuffled.enc w.enc --out x": "not the one that the header names",
        "evaluate g.enc w.enc --out patient.key": "exists",
        "keygen x patient.key": "exists",
        "decrypt score.enc --key other.key": "use the key that it was made under",
        "decrypt g.enc --key patient.key": "right file",
        "loci patient.vcf --build GRCh38 --out x": "one person's",
        "weights score.txt --loci other.bin --to patient.pub --out x": "harmonised file",
        f"weights score.txt {TO_PATIENT} --out nowhere/x": "no folder",
        f"genotypes score.txt {TO_PATIENT} --out x": "cannot be read",
        f"genotypes sites.vcf {TO_PATIENT} --out x": "no samples",
        f"genotypes patient.vcf --sample nobody {TO_PATIENT} --out x": "0 samples named",
    }.items():
        assert cause in invoke(line, status=1).stderr, line
        assert not Path("x").exists()


def test_a_missing_extra_is_named(expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    assert "make examples" in invoke(f"genotypes patient.vcf {TO_PATIENT} --out x", 1).stderr


def test_the_demo_fails_if_plaintext_disagrees(monkeypatch):
    assert "plaintext" in invoke("demo --snps 100 --impute --non-additive").stdout
    monkeypatch.setattr(demo, "plaintext_score", lambda *_: 7)
    assert "disagrees" in invoke("demo --snps 20", status=1).stderr
    invoke("demo --build GRCh37", status=2)


def test_the_command_has_help_and_loads_no_decryption_unasked():
    for command in ["", *main.commands]:
        assert f"python -m examples.risk_scores {command}" in invoke(f"{command} --help").stdout
    script = f"import sys; sys.path[0] = {str(ROOT)!r}; import examples.risk_scores.__main__; "
    loaded = run(sys.executable, "-c", script + "print(*sys.modules)").stdout.split()
    assert "hushmeter_cloud.vectors" in loaded and "hushmeter_core.master" not in loaded


def readme_commands():
    text = README.read_text().replace("\\\n", "")
    return [line.partition("#")[0] for line in re.findall(r"^\s*\$R (.*)", text, re.MULTILINE)]


def height_files():
    for name in ("tiny1000G.vcf.gz", "PGS001229_hmPOS_GRCh38.txt.gz"):
        shutil.copy(shared_file(f"data/genomics/{name}"), name)
    with gzip.open("tiny1000G.vcf.gz", "rt") as vcf:
        records = [line.rstrip().split("\t") for line in vcf if not line.startswith("##")]
    with gzip.open("PGS001229_hmPOS_GRCh38.txt.gz", "rt") as pgs:
        return records, [line.split("\t")[:5] for line in pgs][1:]


def reference(rows, genotypes):
    """`genotypes` gives the patient's two alleles, by position and the site's pair of alleles."""
    total, flip = Fraction(0), str.maketrans("ACGT", "TGCA")
    for chromosome, position, *written, weight in rows:
        for effect, other in (written, [allele.translate(flip) for allele in written]):
            if carried := genotypes.get((chromosome, position, frozenset((effect, other)))):
                total += carried.count(effect) * Fraction(weight)
                break
    return total


def height_of(sample, records, rows):
    column, genotypes = records[0].index(sample), {}
    for record in records[1:]:
        carried = [record[3 + int(allele)] for allele in record[column].split("|")]
        genotypes[record[0], record[1], frozenset(record[3:5])] = (carried * 2)[:2]
    return reference(rows, genotypes)


def test_the_readme_on_the_real_height_score():
    records, rows = height_files()
    synthetic_demo, real_demo, *steps = readme_commands()
    invoke(f"{synthetic_demo} --snps 50")
    shown, man = invoke(real_demo), height_of("HG00096", records, rows)
    assert all(line in README.read_text() for line in shown.output.splitlines())
    assert abs(Fraction(shown.stdout.split()[1]) - man) <= 986e-12
    # The data's own description: ALT in 978 and REF in 5.
    assert "978  used: effect allele is ALT\n" in shown.stderr
    assert " 5  used: effect allele is REF (swapped)\n" in shown.stderr
    woman = Fraction([invoke(step) for step in steps][-1].stdout)
    assert abs(woman - height_of("HG00097", records, rows)) <= 986e-12 and woman != man


def test_the_real_height_score_on_plink_files():
    bed = shared_file("data/genomics/cineca_synthetic_subset.bed")
    pgs = shared_file("data/genomics/PGS001229_22.txt")
    people = [line.split()[1] for line in bed.with_suffix(".fam").read_text().splitlines()]
    person, data, genotypes = 1234, bed.read_bytes()[3:], {}
    for n, line in enumerate(bed.with_suffix(".bim").read_text().splitlines()):
        chromosome, _, _, position, a1, a2 = line.split()
        code = data[n * -(-len(people) // 4) + person // 4] >> 2 * (person % 4) & 3
        genotypes[chromosome, position, frozenset((a1, a2))] = [[a1, a1], [], [a1, a2], [a2, a2]][
            code
        ]
    rows = [x.split("\t")[1:6] for x in pgs.read_text().splitlines() if "\t" in x][1:]
    files = f"--genotypes {bed} --weights {pgs} --sample {people[person]}"
    shown = invoke(f"demo {files} --build GRCh37 --keep-ambiguous")
    assert abs(Fraction(shown.stdout.split()[1]) - reference(rows, genotypes)) <= 829e-12
    assert "harmonised file" in invoke(f"demo {files} --build GRCh38", status=1).stderr
