"""The mock publisher serves invented rows in the layouts that the data sets' cards describe."""

import gzip
import io
import json
import socket
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from core import retrying
from core.errors import InputError
from core.stories import open_stories
from core.stories.catalogue import CORPORA
from core.tasks.catalogue import CATALOGUE, download, fetch_task, local_names

GLUE_COMMIT = "bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c"
GLUE = f"/datasets/nyu-mll/glue/resolve/{GLUE_COMMIT}"
XPROBE = "/ltgoslo/xprobe/b17e3c22ea657eb7f5b27e468cc72fcc4f4176f6/en"
NLI = ["entailment", "neutral", "contradiction"]
PAIR = ["sentence1", "sentence2"]
ROWS = 60


class Publisher(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        revision = self.path.partition("/resolve/")[2][:40]
        self.send_response(self.server.refusals.pop() if self.server.refusals else 404 if body is None else 200)
        headers = {
            "Content-Length": len(body or b""),
            "ETag": sha1(body or b"").hexdigest(),
            "X-Repo-Commit": "0" * 40 if revision.startswith("main") else revision,
        }
        for name, value in (headers | self.server.odd_headers).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *arguments):
        pass


def aim_at(port, monkeypatch):
    """Send every download, from the Hub or not, to a port of this test."""
    host = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("HF_ENDPOINT", host)
    for name, entry in CATALOGUE.items():
        parts = {
            split: replace(part, file=host + urlsplit(part.file).path) if isinstance(part.file, str) else part
            for split, part in entry.parts.items()
        }
        monkeypatch.setitem(CATALOGUE, name, replace(entry, parts=parts))


@pytest.fixture(autouse=True)
def publisher(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.files, server.asked, server.odd_headers, server.refusals = {}, [], {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        aim_at(server.server_port, monkeypatch)
        yield server
        server.shutdown()


def examples(file, meanings):
    """(text, code). Each text names its file and its true class."""
    return [(f'{file} "{n} {meanings[n % len(meanings)]}', n % len(meanings)) for n in range(ROWS)]


def parquet(columns, rows, names=None):
    texts, labels = zip(*rows, strict=True)
    table = pa.table({**{c: [f"{c} " * side + t for t in texts] for side, c in enumerate(columns)}, "label": labels})
    if names:
        info = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
        table = table.replace_schema_metadata({"huggingface": json.dumps(info)})
    pq.write_table(table, out := io.BytesIO())
    return out.getvalue()


def serve_parquets(publisher, folder, files, columns, meanings, extra=(), names=None):
    for file in files:
        rows = [*examples(file, meanings), *extra]
        publisher.files[f"{folder}/{file}-00000-of-00001.parquet"] = parquet(columns, rows, names)


def serve_jsonl(publisher, folder, files, column, labels):
    for file in files:
        rows = [{"text": t, column: list(labels)[code]} for t, code in examples(file, list(labels.values()))]
        publisher.files[f"{folder}/{file}.jsonl"] = "\n".join(map(json.dumps, rows)).encode()


def assert_right(task, train, dev, test):
    """Every label is the one that its text names, and every split comes from the given file."""
    words = task.rows["text"].str.split()
    assert (words.str[-1] == task.rows["label"]).all()
    assert set(zip(task.rows["split"], words.str[0], strict=True)) == {("train", train), ("dev", dev), ("test", test)}
    assert len(task.rows) == ROWS * len({train, dev, test})
    assert task.rows.index.tolist() == list(range(len(task.rows)))
    assert CATALOGUE[task.name].credit in task.note
    assert CATALOGUE[task.name].licence in task.note


@pytest.mark.parametrize(
    ("name", "columns", "meanings"),
    [
        ("cola", ["sentence"], ["unacceptable", "acceptable"]),
        ("qqp", ["question1", "question2"], ["not_duplicate", "duplicate"]),
        ("qnli", ["question", "sentence"], ["entailment", "not_entailment"]),
        ("rte", PAIR, ["entailment", "not_entailment"]),
        ("wnli", PAIR, ["not_entailment", "entailment"]),
        ("mnli", ["premise", "hypothesis"], NLI),
    ],
)
def test_glue_is_tested_on_its_dev_and_never_on_its_hidden_test(publisher, name, columns, meanings):
    validation = "validation_matched" if name == "mnli" else "validation"
    serve_parquets(publisher, f"{GLUE}/{name}", ["train", validation], columns, meanings)
    task = fetch_task(name)
    assert_right(task, "train", "train", validation)
    if len(columns) == 2:
        assert (task.rows["text_b"] == columns[1] + " " + task.rows["text"]).all()


def test_mrpc(publisher):
    serve_parquets(publisher, f"{GLUE}/mrpc", ["train", "validation", "test"], PAIR, ["not_paraphrase", "paraphrase"])
    assert_right(fetch_task("mrpc"), "train", "validation", "test")


def test_snli_drops_pairs_without_a_label_or_a_text(publisher):
    folder, extra = "/datasets/stanfordnlp/snli/resolve/main/plain_text", [("no agreement", -1), (" ", 0)]
    serve_parquets(publisher, folder, ["train", "validation", "test"], ["premise", "hypothesis"], NLI, extra)
    assert_right(fetch_task("snli"), "train", "validation", "test")


def test_imdb(publisher):
    folder = "/datasets/stanfordnlp/imdb/resolve/main/plain_text"
    serve_parquets(publisher, folder, ["train", "test"], ["text"], ["negative", "positive"], names=["neg", "pos"])
    assert_right(fetch_task("imdb"), "train", "train", "test")


def test_the_label_order_that_a_file_declares_wins(publisher):
    flipped = ["not_entailment", "entailment"]
    serve_parquets(publisher, f"{GLUE}/rte", ["train", "validation"], PAIR, flipped, names=flipped)
    assert_right(fetch_task("rte"), "train", "train", "validation")


def test_the_sentiment_treebank(publisher):
    two = {"negative": "negative", "positive": "positive"}
    five = two | {"very negative": "very_negative", "neutral": "neutral", "very positive": "very_positive"}
    splits, sst5 = ["train", "dev", "test"], "/datasets/SetFit/sst5/resolve/e51bdcd8cd3a30da231967c1a249ba59361279a3"
    serve_jsonl(publisher, "/datasets/SetFit/sst2/resolve/main", splits, "label_text", two)
    serve_jsonl(publisher, sst5, splits, "label_text", five)
    serve_parquets(publisher, f"{GLUE}/sst2", ["train", "validation"], ["sentence"], list(two))
    assert_right(fetch_task("sst2"), *splits)
    assert_right(fetch_task("sst5"), *splits)
    assert_right(fetch_task("sst2_phrases"), "train", "validation", "test")


def test_trec(publisher):
    names = ["abbreviation", "entity", "description", "human", "location", "number"]
    labels = dict(zip(["ABBR", "ENTY", "DESC", "HUM", "LOC", "NUM"], names, strict=True))
    serve_jsonl(publisher, "/datasets/SetFit/TREC-QC/resolve/main", ["train", "test"], "label_coarse_original", labels)
    assert_right(fetch_task("trec"), "train", "train", "test")


def test_stsb_is_a_regression(publisher):
    for file in ("train", "validation"):
        rows = [(f"{file} {n}", np.float32(3.8 if n % 2 else 0)) for n in range(ROWS)]
        publisher.files[f"{GLUE}/stsb/{file}-00000-of-00001.parquet"] = parquet(PAIR, rows)
    task = fetch_task("stsb")
    assert task.is_regression
    assert set(task.rows["label"]) == {0.0, 3.8}


def test_sick_is_one_table_in_a_zip(publisher):
    lines = ["pair_ID\tsentence_A\tsentence_B\tentailment_label\trelatedness_score\tSemEval_set"]
    for part in ("TRAIN", "TRIAL", "TEST"):
        lines += [f"1\t{text}\tother\t{NLI[code].upper()}\t4.5\t{part}" for text, code in examples(part, NLI)]
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("SICK.txt", "\r\n".join(lines))
    publisher.files["/record/2787612/files/SICK.zip"] = out.getvalue()
    assert_right(fetch_task("sick"), "TRAIN", "TRIAL", "TEST")
    assert len(publisher.asked) == 1


@pytest.mark.parametrize(
    ("name", "folder", "codes", "meanings"),
    [
        ("bshift", "bigram_shift", "OI", ["original", "inverted"]),
        ("coordinv", "coordination_inversion", "OI", ["original", "inverted"]),
        ("tense", "past_present", ["Past", "Pres"], ["past", "present"]),
        ("sentlen", "sentence_length", "012345", ["05-08", "09-12", "13-16", "17-20", "21-24", "25-28"]),
    ],
)
def test_probing_tasks_lose_repeats_and_contradictions(publisher, name, folder, codes, meanings):
    test = examples("te", meanings)
    train = examples("va", meanings) * 2 + test[:5] + [("both labels", 0), ("both labels", 1)]
    for file, rows in {"va": train, "te": test}.items():
        publisher.files[f"{XPROBE}/{folder}/{file}.txt"] = "".join(f"{t}\t{codes[c]}\n" for t, c in rows).encode()
    assert_right(fetch_task(name), "va", "va", "te")


def treebank(file):
    sentence = "1\t{}\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tran{}\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    return "".join(sentence.format(file, number) for number in range(20)).encode()


def files_by_split(task):
    return task.rows["text"].str.split().str[0].groupby(task.rows["split"]).agg(set).to_dict()


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("ud_en", "English-EWT/r2.16/en_ewt"),
        ("ud_fr", "French-Sequoia/r2.16/fr_sequoia"),
        ("ud_es", "Spanish-GSD/r2.16/es_gsd"),
    ],
)
def test_treebanks_are_tasks_on_words(publisher, name, stem):
    for split in ("train", "dev", "test"):
        publisher.files[f"/UniversalDependencies/UD_{stem}-ud-{split}.conllu"] = treebank(split)
    task = fetch_task(name)
    assert task.kind == "word"
    assert files_by_split(task) == {"train": {"train"}, "dev": {"dev"}, "test": {"test"}}
    assert all(r.text[r.start : r.end].startswith("ran") == (r.label == "VERB") for r in task.rows.itertuples())


def test_a_cut_dev_shares_no_text_with_train_and_a_second_fetch_needs_no_network(publisher):
    serve_parquets(publisher, f"{GLUE}/rte", ["train"], PAIR, NLI[:2], extra=examples("train", NLI[:2]))
    serve_parquets(publisher, f"{GLUE}/rte", ["validation"], PAIR, NLI[:2])
    first = fetch_task("rte")
    assert first.rows.groupby("text")["split"].nunique().max() == 1
    publisher.asked.clear()
    assert fetch_task("rte").digest == first.digest
    assert not publisher.asked


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet(["text"], [("a", 0)]), "lacks 'sentence'"),
        (parquet(["sentence"], [("a", 2)]), "unknown label '2'"),
        (parquet(["sentence"], [("a", 0)], names=["bad", "good"]), "unknown label 'bad'"),
        (parquet(["sentence"], [("a", -1)]), "no labelled rows"),
        (b"not Parquet", "cannot be read"),
    ],
    ids=["column", "code", "names", "hidden labels", "damaged"],
)
def test_a_file_that_differs_from_its_entry_is_refused(publisher, content, message):
    publisher.files = {f"{GLUE}/cola/{file}-00000-of-00001.parquet": content for file in ("train", "validation")}
    with pytest.raises(InputError, match=message):
        fetch_task("cola")


@pytest.mark.parametrize("name", ["sst2", "ud_en"])
def test_a_missing_file_is_named(name):
    with pytest.raises(InputError, match=r"answered 404 for .*train"):
        fetch_task(name)


@pytest.mark.parametrize("headers", [{"Content-Length": 99_999}, {"Content-Type": "text/html"}])
def test_a_cut_download_or_a_login_page_is_not_kept(publisher, home, headers):
    publisher.files["/UniversalDependencies/UD_English-EWT/r2.16/en_ewt-ud-train.conllu"] = treebank("train")
    publisher.odd_headers = headers
    with pytest.raises(InputError, match="Could not download"):
        fetch_task("ud_en")
    assert not list(home.rglob("*.conllu"))


@pytest.mark.parametrize("name", ["sst2", "ud_en"])
@pytest.mark.parametrize("silent", [False, True], ids=["refused", "silent"])
def test_offline_is_said_at_once(monkeypatch, name, silent):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if silent:
            dead.listen()
        aim_at(dead.getsockname()[1], monkeypatch)
        start = time.monotonic()
        with pytest.raises(InputError, match=r"offline.*ENCODERSCOPE_DATA"):
            fetch_task(name)
    assert time.monotonic() - start < 5


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCODERSCOPE_DATA", str(tmp_path))
    return tmp_path


def test_local_folders_come_first_under_any_name(data, publisher):
    for name in ("sst2", "mine"):
        (data / "tasks" / name).mkdir(parents=True)
        for split in ("train", "dev", "test"):
            lines = [f"{text}\t{text.split()[-1]}\n" for text, _ in examples(split, ["negative", "positive"])]
            (data / "tasks" / name / f"{split}.tsv.gz").write_bytes(
                gzip.compress("".join(["text\tlabel\n", *lines]).encode())
            )
    assert local_names() == ["mine", "sst2"]
    assert_right(fetch_task("sst2"), "train", "dev", "test")
    assert fetch_task("mine").digest == fetch_task("sst2").digest
    assert not publisher.asked
    with pytest.raises(InputError, match=r"Choose one of: sst2, .*mine"):
        fetch_task("../tasks/mine")


def test_spanish_without_a_train_file_trains_on_dev_and_pud(data):
    (data / "ud" / "es").mkdir(parents=True)
    for stem in ("es_gsd-ud-dev", "es_gsd-ud-test", "es_pud-ud-test"):
        (data / "ud" / "es" / f"{stem}.conllu.gz").write_bytes(gzip.compress(treebank(stem)))
    task = fetch_task("ud_es")
    files = files_by_split(task)
    assert files["test"] == {"es_gsd-ud-test"}
    assert files["dev"] <= files["train"] == {"es_gsd-ud-dev", "es_pud-ud-test"}
    assert task.rows.groupby("text")["split"].nunique().max() == 1
    assert "es_pud-ud-test" in task.note


@pytest.mark.slow
def test_the_catalogue_imports_no_hub_client():
    code = "import sys, core.tasks.catalogue; sys.exit('huggingface_hub' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("trec", [4952, 500, 500]), ("mrpc", [3668, 408, 1725]), ("ud_fr", [50502, 9999, 10044])],
)
def test_real_data_keeps_its_splits(real_data, monkeypatch, name, sizes):
    monkeypatch.setenv("ENCODERSCOPE_DATA", str(real_data))
    task = fetch_task(name)
    assert [task.in_split(split).sum() for split in ("train", "dev", "test")] == sizes
    assert CATALOGUE[name].is_treebank or set(task.classes) == set(CATALOGUE[name].labels.values())


def test_a_busy_publisher_is_asked_again_and_then_named(publisher, monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_WAIT_SECONDS", 0)
    publisher.files["/rows.txt"], address = b"rows", f"http://127.0.0.1:{publisher.server_port}/rows.txt"
    publisher.refusals += [503] * (retrying.TRIES - 1) + [429] * retrying.TRIES
    with pytest.raises(InputError, match=r"Several tries failed.*limits the requests"):
        download.download(address)
    assert download.download(address).read_bytes() == b"rows"


def test_rocstories_has_a_story_a_line_and_a_file_of_that_name_comes_first(publisher, tmp_path, monkeypatch):
    publisher.files["/datasets/mintujupally/ROCStories/resolve/main/train.txt"] = (
        b"Al ran. He fell.\n\nBo sat. She ate.\n"
    )
    ref, _ = open_stories("rocstories")
    assert {(each.context, *each.sentences) for each in ref.load()} == {
        ("Al ran.", "He fell."),
        ("Bo sat.", "She ate."),
    }
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "another"))
    assert len(ref.load()) == 2
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rocstories").write_text("Cy hid. He slept.")
    assert [each.context for each in open_stories("rocstories")[0].load()] == ["Cy hid."]


def test_writingprompts_gives_openings_without_the_forum_s_tags(publisher):
    path = "/datasets/{0}/resolve/{2}/{1}".format(*CORPORA["writingprompts"].hub_file)
    story = " ".join(f"The dog saw {number} cats." for number in range(100))
    publisher.files[path] = pd.DataFrame({"prompt": ["[ WP ] A dog counts ."], "story": [story]}).to_parquet()
    (found,) = open_stories("writingprompts")[0].load()
    assert (found.context, len(found.sentences), found.sentences[-1]) == ("A dog counts .", 40, "The dog saw 39 cats.")


def test_a_corpus_with_other_columns_is_refused_and_a_local_one_needs_no_download(publisher, data):
    path = "/datasets/{0}/resolve/{2}/{1}".format(*CORPORA["writingprompts"].hub_file)
    publisher.files[path] = parquet(["title", "story"], [("A", "B")])
    with pytest.raises(InputError, match="not as the catalogue describes it"):
        open_stories("writingprompts")
    (data / "stories").mkdir()
    (data / "stories" / "wp_human.jsonl").write_text('{"context": "Write.", "story": "I did. It rained."}')
    assert open_stories("writingprompts")[0].load()[0].sentences == ("I did.", "It rained.")
