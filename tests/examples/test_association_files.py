"""The association scan's readers, and its report."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from examples.association import clinical, features, report
from examples.association.parties import Label
from examples.association.tables import Table
from hushmeter_core.errors import InputError

NAN = np.nan


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "id,x,rs1\n01,1.5,AG\n02,NA,GG\n03,-2,\n",
        '\ufeff"id";"x";"rs1"\r\n01;1,5;G/A\r\n;;\r\n02;;g/g\r\n03;-2;./.\r\n',
        "id\tx\trs1\n01\t1.5\tA G\n02\t.\tG G\n03\t-2e0\t0 0\n",
        "  id    x  rs1\n  01  1.5  GA\n  02  nan  GG\n  03   -2  --\n",
        ",id,x,rs1\n1, 01 ,1.5,AG\n2,02,#N/A,GG\n3,03,-2,NN\n\n",
    ],
)
def test_a_table_however_it_was_saved(saved, text):
    found = features.read([saved(text)], "id", [], False)
    assert found.people == ["01", "02", "03"] and found.labels == [Label("x"), Label("rs1", "G")]
    assert_array_equal(found.values, [[1.5, 1], [NAN, 2], [-2, NAN]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x\n", "no rows"),
        ("id,x\na,1\nb\n", "line 3"),
        ("id,x,x\na,1,2\n", "two columns"),
        ("who,x\na,1\n", "no column 'id'"),
        ("id,x\n,1\n", "no id"),
        ("id\na\n", "no column"),
        ('id,x\na,"1,234"\n', "no plain number"),
        ("id;x\na;1.234\nb;1,5\n", "no plain number"),
        ("id,x\na,inf\n", "no plain number"),
        ("id,x\na,-9\nb,2\n", "seems to mean missing"),
        ("id,x\na,AG\nb,2\n", "among genotypes"),
        ("id,x\na,AG\nb,CC\n", "3 alleles"),
        ("id,x\na,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        features.read([saved(text)], "id", [], False)


def test_a_persons_rows_are_averaged_over_files(saved):
    paths = [saved("id,x,y\nb,1,\na,5,6\n", "1.csv"), saved("id,x,y\nb,2,4\nb,6,\n", "2.csv")]
    found = features.read(paths, "id", [], True)
    assert found.people == ["a", "b"]
    assert_array_equal(found.values, [[5, 6], [3, 4]])
    with pytest.raises(InputError, match="other features"):
        features.read([*paths, saved("id,x,z\nc,1,2\n")], "id", [], True)


def test_plink_and_vcf(saved, tmp_path):
    pytest.importorskip("cyvcf2")
    calls = np.array([[0, 1], [2, NAN], [1, 0]])
    about = {"iid": list("abc"), "sid": ["rs1", "rs2"], "allele_1": ["T", "G"]}
    about |= {"chromosome": ["2", "2"], "bp_position": [5, 9]}
    pytest.importorskip("bed_reader").to_bed(bed := tmp_path / "g.bed", calls, about)
    head = "##fileformat=VCFv4.2\n##contig=<ID=2>\n"
    head += '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    rows = """#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
2 5 rs1 C T . . . GT 0/0 1|1 1
2 9 rs2 A G . . . GT 0/1 ./1 0/0
"""
    for path in (bed, saved(head + rows.replace(" ", "\t"), "g.vcf")):
        found = features.read([path], None, [], False)
        assert found.people == list("abc")
        assert found.labels == [Label("rs1", "T", "2", 5), Label("rs2", "G", "2", 9)]
        assert_array_equal(found.values, calls)
    for call, cause in [("0/0 0/1", "no record of 12"), ("0/2", "allele that"), ("x/1", "is not")]:
        text = head.replace("ID=2", "ID=1") + rows.replace("0/0", call, 1).replace(" ", "\t")
        with pytest.raises(InputError, match=cause):
            features.read([saved(text, "g.vcf")], None, [], False)
    for name in ("g.bed", "g.vcf"):
        with pytest.raises(InputError, match="is not"):
            features.read([saved("rubbish", name)], None, [], False)


def test_people_are_matched_or_the_file_is_refused(saved):
    rows = "id,town,age,ill\na,x,1,2\nb,None,5,1\nc,z,2,2.0\nd,x,,1\ne,x,7,1\nf,z,3,1\ng,w,1,\n"
    table = Table(saved(rows), "id")
    study = clinical.plan(table, ["town", "age"], {"g"}, deep=False)
    assert study.people == list("abcef") and study.columns == 3
    assert_array_equal(clinical.covariates(table, study)[:3], [[1, 0, 1], [0, 0, 5], [0, 1, 2]])
    assert_array_equal(clinical.outcome(table, study, "ill", None), [1, 0, 1, 0, 0])
    assert_array_equal(clinical.outcome(table, study, "ill", "1"), [0, 1, 0, 1, 1])
    everyone = clinical.plan(table, [], (), deep=False)
    many = Table(saved("town\n" + "".join(f"t{n % 17}\n" for n in range(99)), "many.csv"), None)
    mixed = Table(saved("sex\nMale\nmale\nFemale\n", "mixed.csv"), None)
    for refused, cause in [
        (lambda: clinical.plan(mixed, ["sex"], (), deep=False), "spell them"),
        (lambda: clinical.outcome(table, everyone, "ill", None), "lacks 1 .* such as g"),
        (lambda: clinical.outcome(table, study, "town", "x"), "3 values"),
        (lambda: clinical.places(list("abce"), study.people, "it"), "such as f"),
        (lambda: clinical.places(list("abceff"), study.people, "it"), "several rows for 'f'"),
        (lambda: clinical.plan(table, [], {"G"}, deep=False), "no 'G' to leave out"),
        (lambda: clinical.plan(many, ["town"], (), deep=False), "16 columns"),
    ]:
        with pytest.raises(InputError, match=cause):
            refused()


def test_the_plot_orders_chromosomes_by_number(tmp_path):
    labels = [Label("", "", name, 1) for name in ("chrX", "chr10", "chr2")]
    report.manhattan(labels, np.array([50, NAN, 1]), path := tmp_path / "plot.svg")
    text = path.read_text()
    assert text.index("chr2") < text.index("chr10") < text.index("chrX")
