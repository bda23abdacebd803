"""Pretrained models as they really come: incomplete, unusual, gated, or pinned to a revision."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import constants, hf_api
from safetensors.torch import load_file, save_file
from support.toy import PLAIN_PET, Recorder, tiny_config, tiny_tokenizer

from pet import Classifier, PetError
from pet.models.checkpoint import Checkpoint


def saved(kind, auto=transformers.AutoModelForMaskedLM, **changes):
    torch.manual_seed(0)
    auto.from_config(tiny_config(kind, **changes)).save_pretrained(kind)
    tiny_tokenizer().save_pretrained(kind)
    return kind


def refused_before_training(fit, changes, told):
    with pytest.raises(PetError, match=told):
        fit(PLAIN_PET | changes, observer=(run := Recorder()))
    assert run.trained == []


@pytest.mark.parametrize("setting", ["embedding.model", "distill.model"])
def test_weights_that_match_no_name_are_refused(fit, setting):
    path = Path(saved("bert"), "model.safetensors")
    save_file({f"other.{name}": weight for name, weight in load_file(path).items()}, path)
    refused_before_training(fit, {setting: "bert"}, "lacks weights")


def test_a_folder_without_its_tokenizer_file_is_refused(fit):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["added"])
    tokenizer.save_pretrained(saved("bert"))
    fit(PLAIN_PET)
    for folder in ("bert", "out/classifier"):
        Path(folder, "tokenizer.json").unlink()
        config = json.loads((path := Path(folder, "tokenizer_config.json")).read_text())
        path.write_text(json.dumps(config | {"added_tokens_decoder": {"5": {"content": "added"}}}))
    with pytest.raises(PetError, match="no tokenizer file"):
        Checkpoint("bert", "model")
    with pytest.raises(PetError, match="no tokenizer file"):
        Classifier.load("out/classifier")


@pytest.mark.parametrize(
    ("kind", "auto"),
    [("roberta", transformers.AutoModelForMaskedLM), ("gpt2", transformers.AutoModel)],
)
def test_an_encoder_with_no_pad_id_in_its_config_works(fit, tiny_model, kind, auto):
    name = saved(kind, auto, pad_token_id=None, bos_token_id=2, eos_token_id=3)
    run = fit({"embedding.model": name} | PLAIN_PET)
    assert run.result.metrics["rows"]["test"] == 60
    assert json.loads(Path("out/classifier/config.json").read_text())["pad_token_id"] == 0


@pytest.mark.parametrize("setting", ["embedding.model", "distill.model"])
def test_an_encoder_decoder_is_refused_first(fit, setting):
    name = saved("t5", transformers.AutoModel, d_kv=8, d_ff=32, num_decoder_layers=1)
    refused_before_training(fit, {setting: name}, "cannot be a sequence classifier")


def test_mpnet_s_shared_position_bias_is_frozen_with_its_lower_layers(fit):
    fit({"embedding.model": saved("mpnet")} | PLAIN_PET | {"distill.learning_rate": 1e-2})
    before, after = (load_file(f"{x}/model.safetensors") for x in ("mpnet", "out/classifier"))
    bias = "mpnet.encoder.relative_attention_bias.weight"
    assert torch.equal(before[bias].half(), after[bias])


@pytest.fixture
def hub(tmp_path, monkeypatch, tiny_model):
    """A hub of our own. Its model `some/model` has the commits a…a (main) and b…b (the tag v2)."""
    commits = {"main": "a" * 40, "v2": "b" * 40}
    for name, commit in commits.items():
        shutil.copytree(tiny_model, folder := tmp_path / "hub" / commit)
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"branch": name}))

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, model, _, revision, name = f"{self.path}///".split("/")[:6]
            path = tmp_path / "hub" / (commit := commits.get(revision, revision)) / name
            content = path.read_bytes() if path.is_file() else b""
            status, code = (200, "") if content else (404, "EntryNotFound")
            if self.path.startswith(
                "/api/models/"
            ):  # transformers lists the files, and needs none.
                status, code, content = 200, "", b"[]"
            elif model != "model":
                status, code = (401, "GatedRepo") if model == "gated" else (404, "RepoNotFound")
            elif not path.parent.exists():
                code = "RevisionNotFound"
            self.send_response(status)
            code = "" if name == "absent.json" else code  # A mirror does not say why.
            headers = {"X-Error-Code": code, "X-Repo-Commit": commit, "ETag": f'"{hash(content)}"'}
            for header, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(header, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", hf_api.api)
        yield tmp_path / "downloads/models--some--model"
        server.shutdown()


def test_a_name_can_pin_a_revision(hub):
    for name, branch in (("", "main"), ("@v2", "v2"), ("@" + "b" * 40, "v2")):
        checkpoint = Checkpoint(f"some/model{name}", "model")
        assert checkpoint.masked_lm().config.branch == branch
        assert checkpoint.published == ("a" if branch == "main" else "b") * 40


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("some/gated", "gated. Accept its terms .* `hf auth login`"),
        ("some/typo", "no such model .* Check the spelling"),
        ("some/model@v9", "no such revision"),
        ("../no/such/folder", "no such folder"),
    ],
)
def test_a_model_that_cannot_be_had_says_why(hub, name, told):
    with pytest.raises(PetError, match=told):
        Checkpoint(name, "model")


def test_a_half_downloaded_model_says_how_to_mend_it(hub):
    Checkpoint("some/model", "model").bare()
    [weights] = hub.glob("snapshots/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(PetError, match=r"incomplete .* `hf download some/model --force-download`"):
        Checkpoint("some/model", "model").bare()


def test_a_file_that_a_model_lacks_is_asked_for_once(hub, monkeypatch):
    source = Checkpoint("some/model", "model").source
    assert source.file("absent.json") is None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert source.file("absent.json") is None


@pytest.mark.parametrize("load", [Checkpoint.masked_lm, Checkpoint.bare])
def test_a_stored_model_s_pickled_weights_are_not_loaded(tiny_model, tmp_path, load):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    torch.save(
        Checkpoint(tiny_model, "model").masked_lm().state_dict(), folder / "pytorch_model.bin"
    )
    (folder / "model.safetensors").unlink()
    assert load(Checkpoint(str(folder), "model")).config.hidden_size == 32
    with pytest.raises(PetError, match="Cannot load classifier"):
        load(Checkpoint(str(folder), "classifier", stored=True))
