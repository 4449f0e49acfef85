"""The `pretrained` extra, with a real model. The first run downloads it."""

import json
import sys

import numpy as np
import pytest

from data_contracts.errors import InputError
from flows.answers.predict import Predictor
from flows.text import pretrained
from flows.text.pretrained import FILES, encoder_named
from tests.sictr_stores import fit, table

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SUBJECTS = {
    "ann": "beer brewery hops malt barley yeast lager ale pub pint bottle keg fermentation drink taste",
    "bob": "bicycle pedal saddle chain gears brakes wheel tyre helmet cyclist ride lane frame spokes bike",
    "cy": "doctor hospital nurse patient surgery medicine clinic disease vaccine therapy fever pain drug",
    "dee": "guitar piano concert song melody drums singer album band chord rhythm violin opera choir jazz",
}


@pytest.fixture(scope="module")
def folder():
    for library in ("huggingface_hub", "safetensors", "tokenizers"):
        pytest.importorskip(library)
    try:
        return pretrained.downloaded(MODEL)
    except Exception as error:
        pytest.skip(f"the hub cannot be reached: {error}")


@pytest.fixture(scope="module")
def predictor(folder, tmp_path_factory):
    """A chain, in which Cy and Dee bring their words on the second night."""
    rng = np.random.default_rng(0)
    rows = [
        (place // 2, user, " ".join(rng.choice(words.split(), 6, replace=False)))
        for place, (user, words) in enumerate(SUBJECTS.items())
        for _ in range(12)
    ]
    return Predictor(fit(tmp_path_factory.mktemp("encoded"), table(*rows), joint_days=0, encoder=MODEL))


@pytest.mark.parametrize(
    ("brief", "user"),
    [
        ("Una cerveza artesanal para el verano", "ann"),
        ("Fahrräder", "bob"),
        ("医院的医生", "cy"),
        ("an orchestra of musicians", "dee"),
    ],
)
def test_a_brief_in_other_words_or_another_language_finds_its_person_and_posts(predictor, brief, user):
    best = predictor.predict(brief).row(0, named=True)
    assert best["user"] == user
    assert set(best["posts"][0]["text"].split()) <= set(SUBJECTS[user].split())
    assert predictor.remarks(brief) == []


def test_known_words_need_no_model(predictor, monkeypatch):
    monkeypatch.setattr("flows.answers.subjects.encoder_named", None)
    assert predictor.predict("hops and barley")["user"][0] == "ann"


def test_a_folder_gives_the_same_vectors_in_any_company(folder):
    words = ["beer", "unbelievably", "cerveza", "x" * 500]
    together = encoder_named(str(folder)).encode(words)
    np.testing.assert_allclose(together[1:2], encoder_named(MODEL).encode(words[1:2]), atol=1e-5)
    assert together[0] @ together[2] > 0.9 > 0.5 > together[0] @ together[1]


def test_an_unusable_folder_gets_a_message(folder, tmp_path):
    with pytest.raises(InputError, match=r"Cannot load.*model\.safetensors"):
        encoder_named(str(tmp_path))
    (tmp_path / FILES[0]).write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(InputError, match="only BERT"):
        encoder_named(str(tmp_path))
    with pytest.raises(InputError, match="no such folder"):
        encoder_named(str(tmp_path / "absent"))


def test_without_the_extra_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(InputError, match=r"influence\[pretrained\]"):
        encoder_named(str(tmp_path))
