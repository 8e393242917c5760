"""Names, folders and a stand-in for the Hugging Face Hub on a local port."""

import hashlib
import io
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.numpy import load, load_file, save_file

from core import retrying
from core.density import DensitySpec
from core.encoders import encode_task, encode_texts, files, model_list, resolve_encoder, resolve_encoders, transformer
from core.errors import InputError
from core.runs import run
from core.warnings import collecting_warnings

COMMIT, EARLY = "a" * 40, "b" * 40


class Requests(list):
    """The paths that were asked for, with the files to serve and the refusals to give first."""


@pytest.fixture
def point_hub_at(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)

    def point(port):
        monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{port}")
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return point


@pytest.fixture
def go_offline(point_hub_at):
    """A port of our own that refuses connections, or that takes them and never answers."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))

        def go(*, silent=False):
            if silent:
                dead.listen()
            point_hub_at(dead.getsockname()[1])

        yield go


@pytest.fixture
def hub(built, point_hub_at):
    """Serves acme/bert, a sentence-transformers model that pools by CLS, and gives the paths that were asked for."""
    content = {path.name: path.read_bytes() for path in Path(built("bert")).iterdir()}
    modules = {"Transformer": "", "Pooling": "1_Pooling"}
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules.items()]
    content["modules.json"] = json.dumps(listed).encode()
    content["1_Pooling/config.json"] = b'{"pooling_mode_cls_token": true}'
    content["pytorch_model.bin"] = content["modeling.py"] = b"never fetched"
    transformer._inference_model.cache_clear()  # each test's server has a model of the same name
    asked = Requests()
    asked.content, asked.refusals = content, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            hashes = {name: hashlib.sha1(data).hexdigest() for name, data in content.items()}
            tree = [{"type": "file", "path": name, "size": len(content[name]), "oid": hashes[name]} for name in content]
            commit = EARLY if "step10" in self.path or EARLY in self.path else COMMIT
            name = self.path.partition(f"/resolve/{commit}/")[2]
            about = tree if "/tree/" in self.path else {"id": "acme/bert", "sha": commit}
            body = content[name] if name else json.dumps(about).encode()
            status, code = asked.refusals.pop() if asked.refusals else (200 if "/acme/bert" in self.path else 404, "")
            status, code = (404, "RevisionNotFound") if "step99" in self.path else (status, code)
            self.send_response(status)
            headers = {"Content-Length": len(body), "X-Repo-Commit": commit, "ETag": hashes.get(name, "")}
            for header in (headers | {"X-Error-Code": code}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_hub_at(server.server_port)
        yield asked
        server.shutdown()


def test_a_revision_is_pinned_to_its_commit_and_keeps_its_name(hub):
    early = resolve_encoder("acme/bert@step10")
    assert (early.name, early.source, early.revision) == ("acme/bert@step10", "acme/bert", EARLY)
    assert resolve_encoder("acme/bert").revision == COMMIT
    assert model_list.add("acme/bert@step10") == "acme/bert@step10"
    with pytest.raises(InputError, match="no revision step99 of acme/bert"):
        resolve_encoder("acme/bert@step99")


def test_pickled_weights_are_fetched_where_there_are_no_others(hub, built, texts):
    weights = {key: torch.from_numpy(value) for key, value in load(hub.content.pop("model.safetensors")).items()}
    torch.save(weights, buffer := io.BytesIO())
    hub.content["pytorch_model.bin"] = buffer.getvalue()
    expected = encode_texts(texts, resolve_encoder(built("bert"), pooling="cls"))[2]
    assert np.allclose(encode_texts(texts, "acme/bert")[2], expected)


@pytest.mark.parametrize(("status", "cause"), [(429, "limits the requests"), (503, "overloaded")])
def test_a_busy_hub_is_asked_again_and_then_named(hub, monkeypatch, status, cause):
    monkeypatch.setattr(retrying, "FIRST_WAIT_SECONDS", 0)
    hub.refusals += [(status, "")] * (2 * retrying.TRIES - 1)
    with pytest.raises(InputError, match=cause):
        resolve_encoder("acme/bert")
    assert resolve_encoder("acme/bert").revision == COMMIT and not hub.refusals


def test_a_gated_model_is_named_with_the_cure(hub):
    hub.refusals.append((401, "GatedRepo"))
    with pytest.raises(InputError, match=r"gated model. Accept its terms"):
        resolve_encoder("acme/bert")


def test_a_model_is_pinned_without_its_weights_and_then_works_offline(hub, go_offline, built, texts):
    encoder = resolve_encoder("acme/bert")
    assert (encoder.revision, encoder.pooling) == (COMMIT, "cls")
    assert not any("safetensors" in path for path in hub)
    expected = encode_texts(texts, resolve_encoder(built("bert"), pooling="cls"))[2]
    assert np.allclose(encode_texts(texts, encoder)[2], expected)
    assert not any(path.endswith((".bin", ".py")) for path in hub)
    go_offline()
    assert files.locate("acme/bert", weights=True)[1] == COMMIT


@pytest.mark.parametrize("has_listing", [True, False])
def test_a_copy_that_lacks_its_pooling_files_is_completed(hub, has_listing):
    folder, _ = files.locate("acme/bert")
    (folder / "modules.json").unlink()
    if not has_listing:
        shutil.rmtree(folder.parents[1] / "trees")
    assert resolve_encoder("acme/bert").pooling == "cls"


@pytest.mark.parametrize("has_listing", [True, False])
def test_offline_a_copy_that_may_lack_its_pooling_is_refused(hub, go_offline, has_listing):
    folder, _ = files.locate("acme/bert")
    (folder / "modules.json").unlink()
    if not has_listing:
        shutil.rmtree(folder.parents[1] / "trees")
    go_offline()
    with pytest.raises(InputError, match="downloaded part of acme/bert"):
        resolve_encoder("acme/bert")
    assert resolve_encoder(str(folder)).pooling == "mean"


def test_offline_a_partial_copy_of_a_plain_model_is_used(hub, go_offline):
    del hub.content["modules.json"]
    (files.locate("acme/bert")[0] / "1_Pooling" / "config.json").unlink()
    go_offline()
    assert resolve_encoder("acme/bert").revision == COMMIT


def test_an_unknown_model_is_named_with_the_cure(hub):
    with pytest.raises(InputError, match=r"no model 'acme/typo'.*Check the spelling"):
        resolve_encoder("acme/typo")


def test_tests_skip_for_want_of_a_network_and_for_no_other_fault(hub, go_offline, download, monkeypatch):
    def outcome(name):
        with pytest.raises((InputError, pytest.skip.Exception)) as raised:
            download(name)
        return raised.type

    assert outcome("acme/typo") is InputError
    with monkeypatch.context() as faulty:
        faulty.setattr("huggingface_hub.HfApi.model_info", lambda *arguments, **options: 1 / 0)
        assert outcome("acme/bert") is InputError
    go_offline()
    assert outcome("acme/bert") is pytest.skip.Exception
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert outcome("acme/bert") is pytest.skip.Exception


@pytest.mark.parametrize("silent", [False, True])
def test_no_network_is_named_with_the_cure(go_offline, monkeypatch, silent):
    monkeypatch.setattr("core.encoders.hub._ANSWER_SECONDS", 0.2)
    go_offline(silent=silent)
    with pytest.raises(InputError, match=r"cannot be reached.*name a folder"):
        resolve_encoder("acme/bert")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "incomplete"),
        ("sif:", "incomplete"),
        ("./no/such/folder", "neither a folder nor"),
        ("~nobody-at-all/model", "neither a folder nor"),
        ("sif:glove.6B.txt", "no file glove.6B.txt"),
        ("vectors:none", "No vectors were imported"),
        (__file__, "is a file"),
        (str(Path(__file__).parent), "no config.json"),
    ],
)
def test_a_bad_name_is_explained(go_offline, name, cause):
    go_offline()
    with pytest.raises(InputError, match=cause):
        resolve_encoder(name)


def test_layers_and_poolings_are_checked(built):
    assert resolve_encoder(built("bert"), layers=["0, last", 0]).layers == (0, 2)
    assert resolve_encoder(built("bert"), layers="1..last").layers == (1, 2)
    for layers, cause in ("2..1", "is empty"), ("0..3", "no layer '3'"):
        with pytest.raises(InputError, match=cause):
            resolve_encoder(built("bert"), layers=layers)
    with pytest.raises(InputError, match=r"no layer '3'. Choose from 0 \(the embeddings\) to 2"):
        resolve_encoder(built("bert"), layers=3)
    with pytest.raises(InputError, match="mean, cls, max, last"):
        resolve_encoder(built("bert"), pooling="sum")
    names = [encoder.name for encoder in resolve_encoders([built("bert")], poolings=["cls", "max"])]
    assert names == [f"{built('bert')} (cls)", f"{built('bert')} (max)"]


def rewrite(change):
    def spoil(folder):
        save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors", {"format": "pt"})

    return spoil


SPOILERS = {
    "has no weights": lambda folder: (folder / "model.safetensors").unlink(),
    "are damaged": lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"),
    "is damaged": lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"),
    "modules.json is damaged": lambda folder: (folder / "modules.json").write_text("[{"),
    "tokenizer": lambda folder: [path.unlink() for path in folder.glob("tokenizer*")],
    "partly random": rewrite(lambda weights: {key: value for key, value in weights.items() if ".1." not in key}),
    "NaN or infinity": rewrite(lambda weights: {key: value * np.nan for key, value in weights.items()}),
}


@pytest.mark.parametrize(("name", "cause"), [*(("bert", cause) for cause in SPOILERS), ("opt", "partly random")])
def test_a_broken_folder_is_explained(built, tmp_path, name, cause):
    SPOILERS[cause](folder := shutil.copytree(built(name), tmp_path / "model"))
    with pytest.raises(InputError, match=cause):
        encode_texts(["a cat"], str(folder))


def test_code_that_comes_with_a_model_is_never_run(built, tmp_path):
    folder = shutil.copytree(built("bert"), tmp_path / "model")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    custom = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | custom))
    with pytest.raises(InputError, match="never run"):
        encode_texts(["a cat"], str(folder))
    assert not (tmp_path / "ran").exists()


def test_one_failing_encoder_does_not_stop_the_others(hub, built, tmp_path):
    SPOILERS["partly random"](broken := shutil.copytree(built("bert"), tmp_path / "broken"))
    encoders = resolve_encoders(["acme/typo", str(broken), built("bert")])
    result = run(DensitySpec(tasks=["film_reviews"], encoders=encoders, max_rows=40, max_dims=2))
    assert result.tables["summary"]["encoder"].tolist() == [built("bert")]
    assert "no model 'acme/typo'" in result.warnings[0] and "partly random" in result.warnings[1]


def test_a_model_with_a_class_of_its_own_does_not_load_as_the_stock_one(built, tmp_path):
    config = shutil.copytree(built("bert"), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"auto_map": {"AutoModel": "custom.Model"}}))
    with pytest.raises(InputError, match="auto_map"):
        encode_texts(["a cat"], str(config.parent))


def test_a_token_without_an_embedding_is_named(built, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder := shutil.copytree(built("bert"), tmp_path / "model"))
    tokenizer.add_tokens(["zzyzx"])
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match="more tokens than the model's embeddings"):
        encode_texts(["a zzyzx"], str(folder))


def test_a_word_that_the_tokenizer_drops_is_counted(built, task_of):
    with collecting_warnings() as warnings:
        list(encode_task(task_of(["a \u200b cat"] * 3, start=[0, 2, 4], end=[1, 3, 7]), built("bert")))
    assert warnings[0].kind == "words_without_tokens" and " 1 of" in warnings[0]
