import errno
import multiprocessing
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import spacy

from spacy_nested_ner.errors import NestedNERError
from spacy_nested_ner.io.formats import WRITERS
from spacy_nested_ner.jobs.apply import Annotator
from spacy_nested_ner.jobs.shards import ShardStore

pytestmark = [
    pytest.mark.usefixtures("small_batches"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork, SIGKILL and /dev/full"),
]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def run_until_killed(cli, model, news, tmp_path):
    """Runs `apply` in a child that gets SIGKILL while it saves its fourth part, or joins them."""

    def child(moment, options, alive):
        save, saved = ShardStore.save, []

        def save_three(store, name, part):
            if len(saved) == 3:
                (store.folder / name).write_bytes(b"torn")
                die()
            saved.append(save(store, name, part))

        def join_one(parts, target, setup):
            target.write_bytes(next(iter(parts)))
            die()

        if moment == "saving":
            ShardStore.save = save_three
        else:
            WRITERS["jsonl"] = replace(WRITERS["jsonl"], join=join_one)
        cli("apply", model, news, tmp_path / "out.jsonl", *options)

    def run(moment, *options):
        ended, alive = multiprocessing.Pipe(duplex=False)
        context = multiprocessing.get_context("fork")
        process = context.Process(target=child, args=(moment, options, alive))
        process.start()
        alive.close()
        assert ended.poll(60), "the pipe closes once the child and all its workers have ended"
        process.join()
        assert process.exitcode == -signal.SIGKILL

    return run


@pytest.mark.parametrize(
    ("moment", "n_process", "finished"), [("saving", 1, 6), ("saving", 2, 6), ("joining", 1, 12)]
)
def test_a_killed_run_resumes_to_the_same_rows(
    apply, news, run_until_killed, tmp_path, monkeypatch, moment, n_process, finished
):
    unbroken, _ = apply(news)
    (tmp_path / "out.jsonl").write_text("earlier output")
    run_until_killed(moment, "--n-process", n_process)
    assert (tmp_path / "out.jsonl").read_text() == "earlier output"
    seen, annotate = [], Annotator.__call__
    monkeypatch.setattr(
        Annotator, "__call__", lambda self, batch: seen.extend(batch) or annotate(self, batch)
    )
    rows, result = apply(news)
    assert rows == unbroken
    assert [int(document.id) for document in seen] == list(range(finished, 12))
    assert f"had finished {finished} documents" in result.stdout
    assert {path.name for path in tmp_path.iterdir()} == {news.name, "out.jsonl"}


def test_parts_of_changed_input_are_not_reused(apply, news, run_until_killed):
    run_until_killed("joining")
    news.write_text(news.read_text().replace("England", "Ireland", 1))
    rows, result = apply(news)
    assert {int(row["doc_id"]) for row in rows} == set(range(1, 12))
    assert "had finished 10 documents" in result.stdout


def test_parts_of_another_model_are_not_reused(apply, model, news, run_until_killed, tmp_path):
    run_until_killed("joining")
    nlp = spacy.load(model)
    nlp.get_pipe("span_ruler").add_patterns([{"label": "RATE", "pattern": "rates"}])
    nlp.to_disk(tmp_path / "other")
    rows, _ = apply(news, model=tmp_path / "other")
    assert sum(row["label"] == "RATE" for row in rows) == 12


def test_a_disk_that_fills_during_the_run(apply, news, tmp_path, monkeypatch):
    write_bytes, written = Path.write_bytes, []

    def write_two(path, data):
        written.append(write_bytes(path, data if len(written) < 2 else data[:5]))
        if len(written) > 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(NestedNERError, match=r"is full.*resumes"):
        patch.setattr(Path, "write_bytes", write_two)
        apply(news)
    assert not (tmp_path / "out.jsonl").exists()
    rows, result = apply(news)
    assert "had finished 4 documents" in result.stdout
    assert rows == apply(news)[0]


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "spacy"])
def test_a_disk_that_fills_at_the_last_step(cli, model, news, tmp_path, monkeypatch, name):
    if name == "parquet":
        pytest.importorskip("pyarrow")
    real, output = WRITERS[name], tmp_path / f"out.{name}"

    def join_on_a_full_device(parts, target, setup):
        target.symlink_to("/dev/full")
        real.join(parts, target, setup)

    monkeypatch.setitem(WRITERS, name, replace(real, join=join_on_a_full_device))
    with pytest.raises(NestedNERError, match=rf"disk that holds .*out\.{name} is full"):
        cli("apply", model, news, output)
    assert not output.exists()


def test_a_worker_that_dies_is_reported(apply, news, tmp_path, monkeypatch):
    monkeypatch.setattr(Annotator, "__call__", lambda self, batch: die())
    with pytest.raises(NestedNERError, match="A worker process died"):
        apply(news, "--n-process", 2)
    assert not (tmp_path / "out.jsonl").exists()
