"""Damaged files give an answer or one of our own errors, never a traceback."""

import copy
import io
import json
import random
import zipfile

import numpy as np
import pytest

import hullgap
from tests.support import ROOT, blobs

pytestmark = pytest.mark.filterwarnings("default")
FORMATS = ROOT / "tests/formats"
WORDS = [b"", b":", b" ", b"\n", b"-", b"0", b"1e999", b"nan", b"#", b",", b'"', b"\xff", b"\0", b"9" * 25, b";", b"."]
VALUES = [None, True, -1, 0, 1, 2, 10**30, 0.5, 1e308, "", "x", "inf", [], [[]], [0], ["1"], {}, {"name": "linear"}]
ROUNDS = 150


def damaged_bytes(content, chance):
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(content) + 1)
        content = content[:place] + chance.choice(WORDS) + content[place + chance.choice([0, 1, 1, 5, 500]) :]
    return content


def damaged_json(document, chance):
    place = document = copy.deepcopy(document)
    while True:
        key = chance.choice(list(place) if isinstance(place, dict) else range(len(place)))
        if not (isinstance(place[key], dict | list) and place[key] and chance.random() < 0.85):
            break
        place = place[key]
    if chance.random() < 0.2:
        del place[key]
    else:
        place[key] = chance.choice(VALUES)
    return document


def damaged_archive(content, chance):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        victim = chance.choice(["model.json", chance.choice(old.namelist())])
        for name in old.namelist():
            member = old.read(name)
            if name == victim == "model.json":
                member = json.dumps(damaged_json(json.loads(member), chance))
            elif name == victim:
                place = chance.randrange(len(member))
                flipped = member[:place] + bytes([chance.randrange(256)]) + member[place + 1 :]
                member = chance.choice([flipped, flipped, old.read(chance.choice(old.namelist()))])
            new.writestr(name, member)
    return stream.getvalue()


def statuses(cli, path, damage, *command):
    found = set()
    for seed in range(ROUNDS):
        path.write_bytes(damage(random.Random(seed)))
        try:
            found.add(cli(*command).status)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return found


@pytest.mark.parametrize("kind", ["libsvm", "table"])
def test_data_files(kind, cli, tmp_path):
    rows = "".join(f"{k % 2} 1:{k / 7:.3f} 4:-{k}e-2 # row\n" for k in range(12)).encode()
    content, label = (rows, []) if kind == "libsvm" else ((FORMATS / "table.csv").read_bytes(), ["--label", "kind"])
    assert statuses(cli, tmp_path / "file", lambda chance: damaged_bytes(content, chance), "train", "file", *label) == {
        0,
        2,
    }


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("name", ["table", "nu", "hull"])
def test_model_files(name, cli, tmp_path):
    content = (FORMATS / f"{name}-1.model").read_bytes()
    (tmp_path / "rows").write_text("1 1:0.5 2:1\n")

    def damage(chance):
        return (damaged_archive if chance.random() < 0.85 else damaged_bytes)(content, chance)

    rows = FORMATS / "table.csv" if name == "table" else "rows"
    assert statuses(cli, tmp_path / "file", damage, "predict", "file", rows, "--scores") == {0, 2}


def test_libsvm_model_files(cli, tmp_path):
    hullgap.save(hullgap.SVC(probability=True).fit(*blobs(9, 2, 3.0, 3)), "model", format="libsvm")
    content = (tmp_path / "model").read_bytes()
    (tmp_path / "rows").write_text("1 1:0.5 2:1\n")
    assert statuses(
        cli, tmp_path / "file", lambda chance: damaged_bytes(content, chance), "predict", "file", "rows"
    ) == {0, 2}


def test_proof_files(cli, tmp_path):
    content = (FORMATS / "check-1.json").read_bytes()

    def damage(chance):
        is_whole = chance.random() < 0.85
        return (
            json.dumps(damaged_json(json.loads(content), chance)).encode()
            if is_whole
            else damaged_bytes(content, chance)
        )

    assert 1 in statuses(cli, tmp_path / "file", damage, "verify", "file", FORMATS / "table.csv")


def test_certificates():
    X, y = blobs(20)
    proofs = [model.fit(X, y).certify(X, y) for model in (hullgap.SVC(kernel="linear"), hullgap.NuSVC(nu=0.9))]
    results = [hullgap.verify(damaged_json(proofs[seed % 2], random.Random(seed)), X, y) for seed in range(2 * ROUNDS)]
    assert np.mean([result.holds for result in results]) < 0.2
