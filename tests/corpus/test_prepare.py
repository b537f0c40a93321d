import pytest
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from spacy_nested_ner.corpus.splitting import split
from spacy_nested_ner.errors import NestedNERError


def lines(ids, label=([0, 4, "GPE"],)):
    return [{"doc_id": id, "text": "Oslo", "label": list(label)} for id in ids]


@pytest.mark.parametrize(
    "parts",
    [
        {"train.jsonl": "train", "valid.jsonl": "dev", "TEST.JSONL": "test"},
        {"NER-de-train.jsonl": "train", "eng.testa.jsonl": "dev", "eng.testb.jsonl": "test"},
        {"x/Training/test_1.jsonl": "train", "x/devel/a.jsonl": "dev", "x/b.jsonl": None},
        {"test_data/genia_train_dev.jsonl": "train", "test_data/CDR_TestSet.jsonl": "test"},
        {f"{name}.jsonl": None for name in ["blood_test", "contest", *"abcde"]}
        | {"dev.jsonl": "dev"},
        {"test.jsonl": None},
    ],
)
def test_parts_are_found_by_name(write, read, tmp_path, parts):
    for name in parts:
        write(name, lines([name]))
    assert {record.id: record.part for record in read(tmp_path).records} == parts


def test_lists_of_names_give_the_parts(write, read, tmp_path):
    for name in "the_train_brat", "b_brat", "c_brat":
        write(f"brat/{name}.txt", "Oslo")
        write(f"brat/{name}.ann", "T1\tGPE 0 4\tOslo\n")
    assert {record.part for record in read(tmp_path).records} == {None}
    write("split/test.ids", "the_train_brat.tsv\r\n")
    write("split/dev.ids", "b_brat\n")
    parts = {record.id: record.part for record in read(tmp_path).records}
    assert parts == {"the_train_brat": "test", "b_brat": "dev", "c_brat": None}


def test_missing_parts_are_split_off_by_document_and_seed(write, read):
    records = read(write("all.jsonl", lines([n // 3 for n in range(150)]))).records

    def ids(seed):
        return [[r.id for r in part] for part in split(records, seed, "all").values()]

    train, dev, test = ids(0)
    assert (len(train), len(dev), len(test)) == (120, 15, 15)
    assert len({*train}) + len({*dev}) + len({*test}) == len({*train, *dev, *test}) == 50
    assert ids(0) == [train, dev, test] != ids(1)


def test_a_folder_of_column_files_is_split_by_file(write, read, tmp_path):
    for number in range(10):
        write(f"{number}.tsv", "In\tO\nOslo\tB-GPE\n\n" * 4)
    parts = split(read(tmp_path).records, 0, "a").values()
    assert [len({record.place.file for record in part}) for part in parts] == [8, 1, 1]


def test_tiny_corpora(write, read):
    records = read(write("a.jsonl", lines(range(3)) + lines(range(3, 9), label=()))).records
    for seed in range(5):
        assert all(any(r.mentions for r in part) for part in split(records, seed, "a").values())
    with pytest.raises(NestedNERError, match=r"a: dev and test cannot be split off.* only 2"):
        split(records[1:], 0, "a")
    with pytest.raises(NestedNERError, match="no mentions to train on"):
        split(records[3:], 0, "a")


def test_the_command(write, run, tmp_path):
    write("in/train.jsonl", lines(range(20)))
    write("in/test.jsonl", lines(["held"]))
    printed = run("prepare", tmp_path / "in", tmp_path / "out", "--seed", 3)
    docs = {p.stem: list(DocBin().from_disk(p).get_docs(Vocab())) for p in tmp_path.glob("out/*")}
    assert {part: len(found) for part, found in docs.items()} == {"train": 18, "dev": 2, "test": 1}
    assert docs["test"][0].user_data["id"] == "held"
    assert (
        "dev.spacy: 2 document(s), 2 mention(s) (split off the training data with seed 3)"
        in printed
    )
    assert printed.endswith("test.spacy: 1 document(s), 1 mention(s)\n")
    with pytest.raises(NestedNERError, match="would replace this input file"):
        run("prepare", tmp_path / "out", tmp_path / "out")
