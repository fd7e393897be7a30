"""One random table gives the same encoded rows from every format, or an error that names the cause."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hullgap
from hullgap.files.columns import Choices
from hullgap.files.dataset import labelled_rows
from hullgap.files.frames import table_of
from hullgap.files.reading import read_rows
from hullgap.files.table import Dialect

openpyxl = pytest.importorskip("openpyxl")
pytest.importorskip("pyarrow")

LEVELS = {
    "region": ["NA", "EU", "APAC"],
    "gene": ["AA", "Aa", "aa"],
    "diagnosis": ["250.1", "250.10", "401.9"],
    "zip": ["01234", "90210", "00501"],
    "town": ["Zürich", "東京", "São Paulo", "Łódź"],
    "remark": ["it's so", 'a "b", c', "{x} 5%", "back\\slash", "total"],
    "pain": ["none", "mild", "severe"],
}
CLASSES = [["no", "yes"], ["Aa", "aa"], ["bénin", "malin"], [0, 1], [False, True]]


def random_table(seed):
    """Returns a frame of some of the kinds of column, and the value that each feature should have."""
    random = np.random.default_rng(seed)
    count = int(random.integers(25, 50))
    days = random.integers(-9000, 20000, count)
    numbers = {
        "size": (random.normal(size=count) * 10.0 ** random.integers(-5, 7)).astype("U14").astype(float),
        "weight (kg)": random.uniform(1, 200, count).round(3),
        "visits": random.integers(-3, 2000, count),
        "share": random.integers(0, 1001, count) / 1000,
        "smokes": random.permutation(count) % 2 == 0,
        "seen": days,
        "moment": days + random.integers(0, 86400, count) / 86400,
    }
    columns = {name: pd.Series(values).convert_dtypes() for name, values in numbers.items()}
    for name in ("seen", "moment"):
        columns[name] = pd.Series(pd.to_datetime((numbers[name] * 86400).round(), unit="s"))
    for name, levels in LEVELS.items():
        columns[name] = pd.Series(random.permutation(np.resize(levels, count)), dtype=object)
    expected = {}
    frame = pd.DataFrame({name: columns[name] for name in random.permutation(list(columns))[: random.integers(2, 15)]})
    for name in frame:
        is_gap = random.permutation(count) < random.choice([0, 0, 1, 5])
        frame[name] = frame[name].mask(is_gap)
        own = {f"{name}={level}": frame[name] == level for level in LEVELS.get(name, ())} or {name: numbers[name]}
        expected |= {feature: np.where(is_gap, np.nan, values) for feature, values in own.items()}
    if random.random() < 0.7:
        ids = 1000 + random.permutation(count)
        frame["id"] = ids if random.random() < 0.5 else [f"P-{number}" for number in ids]
    frame["outcome"] = np.array(CLASSES[seed % len(CLASSES)])[random.permutation(count) % 2]
    return frame, pd.DataFrame(expected)


def to_csv(frame, path, **options):
    if "share" in frame:
        mark = options.get("decimal", ".")
        frame = frame.assign(share=frame["share"].map(lambda x: f"{100 * x:.1f}%".replace(".", mark), "ignore"))
    floats = {name: float for name in frame if frame[name].dtype.kind == "f"}
    frame.astype(floats).to_csv(path, index=False, **options)


def to_xlsx(frame, path):
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        book.active.append(row)
    for heading, *cells in book.active.columns:
        for cell in cells * (heading.value == "share"):
            cell.number_format = "0.0%"
    book.save(path)


def to_arff(frame, path):
    def in_quotes(value):
        return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"

    def kind(name):
        if name in LEVELS or name == "outcome":
            return f"{{{','.join(map(in_quotes, frame[name].dropna().unique()))}}}"
        kinds = {"f": "real", "i": "integer", "b": "numeric", "M": 'date "yyyy-MM-dd HH:mm:ss"'}
        return kinds.get(frame[name].dtype.kind, "string")

    cells = frame.astype({"smokes": "Int64"} if "smokes" in frame else {}).astype(object)
    lines = ["@relation random", *(f"@attribute {in_quotes(name)} {kind(name)}" for name in frame), "@data"]
    lines += [",".join("?" if pd.isna(cell) else in_quotes(cell) for cell in row) for row in cells.to_numpy()]
    path.write_text("\n".join(lines), "utf-8")


WRITERS = {
    "csv": to_csv,
    "european.csv": partial(to_csv, sep=";", decimal=",", encoding="utf-16", date_format="%d.%m.%Y %H:%M:%S"),
    "xlsx": to_xlsx,
    "parquet": pd.DataFrame.to_parquet,
    "arff": to_arff,
}


def files_of(frame, folder, seed):
    """Writes each format with its own order of columns."""
    random = np.random.default_rng(seed)
    for suffix, write in WRITERS.items():
        write(frame[random.permutation(frame.columns)], folder / f"table.{suffix}")
    return [folder / f"table.{suffix}" for suffix in WRITERS]


def test_codes_with_points_do_not_make_thousands_of_decimal_commas(cli, tmp_path):
    (tmp_path / "t").write_text("code;mass;y\n" + "250.1;1,234;a\n401.9;2,345;b\n" * 5)
    (tmp_path / "later").write_text("code;mass\n250.1;1,234\n")
    assert "the comma in '1,234' may mark" in cli("train", "t", "--label", "y").err
    for mark, status in ((",", 0), (".", 2)):
        assert cli("train", "t", "--label", "y", "--categorical", "code", "--decimal", mark, "-o", "m").status == 0
        result = cli("predict", "m", "later")
        assert (result.status, "far outside" in result.err) == (status, False)


def read_or_asked(file):
    try:
        return read_rows(file)
    except hullgap.InputError as error:
        assert "european" in file.name and "Say which with --decimal" in str(error)
        return read_rows(file, Dialect(decimal=","))


def codes_in(frame, file):
    """Returns the columns that need a flag: CSV cannot tell 250.10 from a number."""
    return ("diagnosis",) * ("diagnosis" in frame and file.endswith(".csv"))


@pytest.mark.parametrize(
    ("values", "keep"),
    [(["0.5", "0.50"] * 5, ("dose",)), (["0.5"] * 9 + ["0.50"], ()), (["1", "1.0", "10", "1.00"] * 3, ())],
)
def test_two_spellings_of_a_dose_are_numbers_unless_they_may_be_codes(values, keep, tmp_path):
    (tmp_path / "t").write_text("dose,y\n" + "".join(f"{value},{row % 2}\n" for row, value in enumerate(values)))
    data = labelled_rows(read_rows(tmp_path / "t"), Choices(label="y", keep=keep))
    assert data.X[:, 0].tolist() == list(map(float, values))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", range(20))
def test_every_format_gives_the_values_that_were_written(seed, tmp_path):
    frame, expected = random_table(seed)
    for table in [table_of(frame), *map(read_or_asked, files_of(frame, tmp_path, seed))]:
        choices = Choices(label="outcome", categorical=codes_in(frame, table.name))
        if choices.categorical and "european" not in table.name:
            with pytest.raises(hullgap.InputError, match=r"'diagnosis' has both 250.1 and 250.10.*--categorical"):
                labelled_rows(table, Choices(label="outcome"))
        data = labelled_rows(table, choices)
        assert sorted(data.layout.features) == sorted(expected), table.name
        assert_allclose(data.X, expected[data.layout.features], rtol=1e-14, err_msg=table.name)
        assert list(map(str, data.y)) == list(map(str, frame["outcome"])), table.name
        assert list(data.account.columns) == ["id"] * ("id" in frame)


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("seed", range(20, 25))
def test_a_model_of_one_format_predicts_alike_from_the_others(seed, tmp_path, cli):
    frame, _ = random_table(seed)
    files, later = files_of(frame, tmp_path, seed), frame.iloc[: 1 + seed % 5 * 2]
    (tmp_path / "later").mkdir()
    models = [f"{file.name}.model" for file in files]
    for file, model in zip(files, models, strict=True):
        options = [f"--categorical={name}" for name in codes_in(frame, file.name)]
        assert cli("train", file, "--label", "outcome", *options, "--tol", 1e-7, "-o", model).status == 0

    def scores_for(model, scores):
        """A declared order of the classes may turn the sign."""
        return np.array(scores) * (1 if str(hullgap.load(model).classes_[0]) == first_class else -1)

    first_class = str(hullgap.load(models[0]).classes_[0])
    expected = hullgap.load(models[0]).decision_function(later)
    for model in models:
        assert_allclose(scores_for(model, hullgap.load(model).decision_function(later)), expected, atol=1e-4)
    for model, file in product(models, files_of(later, tmp_path / "later", seed + 1)):
        result = cli("predict", model, file, "--scores", "--json")
        if "may mark decimals or thousands" in result.err:
            result = cli("predict", model, file, "--scores", "--json", "--decimal", ".,"["european" in file.name])
        assert "never saw" not in result.err and result.json["labelled"] == len(later), (model, file.name)
        assert_allclose(scores_for(model, result.json["predictions"]["score"]), expected, 0, 1e-4, err_msg=file.name)


def test_the_unnamed_levels_of_a_parquet_index_are_no_columns(tmp_path):
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["u", "v"])
    pd.concat([values.assign(y="p"), values.assign(y="q")], keys=[0, 1]).to_parquet(tmp_path / "t")
    assert labelled_rows(read_rows(tmp_path / "t"), Choices(label="y")).layout.features == ["u", "v"]
