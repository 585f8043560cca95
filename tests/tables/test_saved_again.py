"""Each format gives the same readings however it was saved, and damage never crashes a reader."""

import csv
import gzip
import io
import re
import zipfile
from random import Random

import pytest

from hushmeter_core.errors import InputError
from tables.files import LONDON, readings
from tables.samples import SAMPLES


def rows_of(text):
    return list(csv.reader(io.StringIO(text), delimiter=";" if ";" in text else ","))


def saved(text, change=lambda cell: cell, pad=0, **dialect):
    file = io.StringIO()
    rows = ([*map(change, row), *[""] * (pad - len(row))] for row in rows_of(text))
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export.csv", text)
        archive.writestr("__MACOSX/._export.csv", "x")
    return file.getvalue()


def decimal_comma(cell):
    return cell.replace(".", ",")


def american_date(cell):
    cell = re.sub(r"^(\d{4})-0?(\d+)-(\d\d)$", r"\2/\3/\1", cell)
    return re.sub(r"^(\d\d)-(\d\d)-(\d{4})$", r"\2/\1/\3", cell)


ANY_TEXT = {
    "as it is": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no final newline": str.strip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": zipped,
}
ANY_TABLE = {
    "tabs": lambda text: saved(text, delimiter="\t"),
    "commas": saved,
    "semicolons and decimal commas": lambda text: saved(text, decimal_comma, delimiter=";"),
    "all quoted": lambda text: saved(text, quoting=csv.QUOTE_ALL),
    "padded to a rectangle": lambda text: saved(text, pad=300) + "," * 299,
    "spaces": lambda text: saved(text, lambda cell: f" {cell}\xa0", delimiter="|"),
    "capitals": lambda text: saved(text, lambda cell: cell if cell == "m" else cell.upper()),
    "american dates": lambda text: saved(text, american_date),
    "title": lambda text: "sep=,\nMy export, March\n\n" + saved(text),
    "code fence": lambda text: f"```\n{text}```\n",
    "twice": lambda text: text * 2,
}
CASES = [(name, way) for name in SAMPLES for way in ANY_TEXT]
CASES += [(name, way) for name in SAMPLES if name != "green button" for way in ANY_TABLE]


@pytest.mark.parametrize(("name", "way"), CASES)
def test_the_way_of_saving_makes_no_difference(read, name, way):
    text, expected = SAMPLES[name]
    assert readings(read((ANY_TEXT | ANY_TABLE)[way](text))) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_gives_a_table_or_a_refusal(read, name):
    random, outcomes = Random(name), set()
    for _ in range(120):
        damaged = bytearray(SAMPLES[name][0].encode())
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(damaged))
            damaged[at : at + random.randint(0, 3)] = [random.choice(b',;"\n :-e0199<\xb2')]
        try:
            read(bytes(damaged), zone=LONDON)
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
