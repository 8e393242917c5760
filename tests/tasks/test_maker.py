import gzip
import re
import textwrap
from collections import Counter
from random import Random

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from core.errors import InputError
from core.tasks.maker import corpus, make_task
from core.tasks.maker.corpus import cut_sentences

KINDS = ["sentlen", "bshift", "tense", "somo"]


def letters(number):
    return "".join("bcdfgklmnp"[int(digit)] for digit in str(number))


def invented_sentence(number, rng):
    """(form, tag, features, relation) for each word. The second word names the sentence; spelling shows the tag."""

    def zipf(size):
        return letters(int(size ** rng.random()))

    def noun():
        stem, plural = rng.choice(["t", "a"]) + zipf(200), rng.random() < 0.3
        return (stem + "ons", "NOUN", "Number=Plur", "obj") if plural else (stem + "on", "NOUN", "Number=Sing", "obj")

    ending, tense = rng.choice([("ed", "Past"), ("es", "Pres")])
    words = [
        ("Then", "ADV", "_", "advmod"),
        ("Z" + letters(number), "PROPN", "_", "nsubj"),
        ("v" + zipf(400) + ending, "VERB", f"Mood=Ind|Tense={tense}|VerbForm=Fin", "root"),
    ]
    for _ in range(rng.randint(1, 12)):
        words += [(rng.choice(["of", "by", "to"]), "ADP", "_", "case"), noun()]
        words += [(",", "PUNCT", "_", "punct")] * (rng.random() < 0.2)
    return [*words, (".", "PUNCT", "_", "punct")]


def conllu(sentences):
    lines = []
    for words in sentences:
        for at, (form, tag, feats, relation) in enumerate(words, start=1):
            misc = "SpaceAfter=No" if at < len(words) and words[at][1] == "PUNCT" else "_"
            lines.append(f"{at}\t{form}\t{form}\t{tag}\t_\t{feats}\t0\t{relation}\t_\t{misc}")
        lines.append("")
    return "\n".join(lines)


def written(words):
    return re.sub(r" ([,.])", r"\1", " ".join(word[0] for word in words))


def name_of(text):
    return re.search(r"Z\w+", text).group()


SENTENCES = [invented_sentence(number, Random(number)) for number in range(2500)]
ORIGINALS = {name_of(written(words)): written(words) for words in SENTENCES}


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    """A folder as Universal Dependencies ships it, in which 500 sentences occur twice."""
    folder = tmp_path_factory.mktemp("corpora") / "toy"
    folder.mkdir()
    (folder / "toy-train.conllu").write_text(conllu(SENTENCES))
    (folder / "toy-test.conllu.gz").write_bytes(gzip.compress(conllu(SENTENCES[:500]).encode()))
    (folder / "LICENSE.txt").write_text("Anyone may use these invented sentences.")
    return folder


@pytest.fixture(scope="module")
def made(treebank):
    return {kind: make_task(kind, treebank) for kind in KINDS}


def bag_of_words_accuracy(task):
    train, rest = task.rows[task.in_split("train")], task.rows[~task.in_split("train")]
    # Case and attached punctuation stay in the words, so that they could give the label away.
    bag = CountVectorizer(lowercase=False, token_pattern=r"\S+")
    model = LogisticRegression(solver="liblinear").fit(bag.fit_transform(train["text"]), train["label"])
    return model.score(bag.transform(rest["text"]), rest["label"])


def differences(text):
    pairs = zip(ORIGINALS[name_of(text)].split(" "), text.split(" "), strict=True)
    return [(at, old, new) for at, (old, new) in enumerate(pairs) if old != new]


@pytest.mark.parametrize("kind", KINDS)
def test_classes_are_balanced_and_each_sentence_is_used_once(made, kind):
    task = made[kind]
    counts = task.label_counts().pivot(index="split", columns="label", values="count")
    assert set(counts.index) == {"train", "dev", "test"}
    assert (counts.nunique(axis=1, dropna=False) == 1).all()
    assert task.rows["text"].map(name_of).is_unique
    assert len(task.rows) > 1200
    assert task.name == f"{kind}_toy"


def test_sentlen_labels_are_word_counts(made):
    assert made["sentlen"].classes == ["05-08", "09-12", "13-16", "17-20", "21-24", "25-28"]
    for row in made["sentlen"].rows.itertuples():
        low, high = map(int, row.label.split("-"))
        assert low <= len(re.findall(r"\w+", row.text)) <= high


def test_bshift_swaps_two_neighbours_and_nothing_else(made):
    for row in made["bshift"].rows.itertuples():
        if row.label == "original":
            assert not differences(row.text)
        else:
            (at, old, new), second = differences(row.text)
            assert second == (at + 1, new, old)


def test_somo_replaces_one_word_by_one_of_like_tag_and_frequency(made):
    counts = Counter(word[0] for words in SENTENCES for word in words)
    tags = {word[0]: word[1:3] for words in SENTENCES for word in words}
    for row in made["somo"].rows.itertuples():
        if row.label == "original":
            assert not differences(row.text)
            continue
        ((_, old, new),) = differences(row.text)
        old, new = old.strip(",."), new.strip(",.")
        assert tags[old] == tags[new]
        assert tags[old][0] in ("NOUN", "VERB")
        assert 0.5 < counts[old] / counts[new] < 2
        assert (old[0] == "a") == (new[0] == "a"), "'a' or 'an' before it would give the change away"


def test_somo_keeps_the_words_of_each_class_and_split(made):
    for _, rows in made["somo"].rows.groupby(["split", "label"]):
        before = " ".join(ORIGINALS[name_of(text)] for text in rows["text"])
        assert Counter(re.findall(r"\w+", " ".join(rows["text"]))) == Counter(re.findall(r"\w+", before))


@pytest.mark.parametrize("kind", ["bshift", "somo"])
def test_neither_words_nor_case_nor_spacing_give_the_label_away(made, kind):
    def shape(text):
        return re.sub("[a-z]+", "a", text)

    assert all(shape(text) == shape(ORIGINALS[name_of(text)]) for text in made[kind].rows["text"])
    assert bag_of_words_accuracy(made[kind]) == pytest.approx(0.5, abs=0.06)


def test_tense_follows_the_main_verb_and_keeps_each_form_in_one_split(made):
    rows = made["tense"].rows
    verb = rows["text"].str.split().str[2]
    assert (rows["label"] == verb.str[-2:].map({"ed": "past", "es": "present"})).all()
    assert rows.groupby(verb)["split"].nunique().max() == 1
    assert verb.value_counts(normalize=True).max() < 0.03


@pytest.mark.parametrize(
    "verb",
    [
        ("given", "VERB", "Tense=Past|VerbForm=Part", "root"),
        ("gave", "VERB", "Mood=Ind|Tense=Past|VerbForm=Fin", "advcl"),
        ("give", "VERB", "Mood=Sub|Tense=Pres|VerbForm=Fin", "root"),
    ],
)
def test_tense_ignores_participles_and_other_clauses_and_moods(tmp_path, verb):
    odd = [[*words[:2], verb, *words[3:]] for words in SENTENCES[300:400]]
    (tmp_path / "t.conllu").write_text(conllu(SENTENCES[:300] + odd))
    assert not make_task("tense", tmp_path / "t.conllu").rows["text"].str.contains(verb[0]).any()


def test_the_seed_decides_and_max_rows_caps_each_split(tmp_path):
    (tmp_path / "t.conllu").write_text(conllu(SENTENCES[:600]))
    one, same, other = (make_task("somo", tmp_path, max_rows=40, seed=seed, name="mine") for seed in (1, 1, 2))
    assert one.digest == same.digest != other.digest
    assert one.label_counts()["count"].tolist() == [20] * 6
    assert one.name == "mine"


def test_every_layout_of_plain_text_gives_the_same_task(tmp_path):
    texts = list(ORIGINALS.values())[:300]
    paragraphs = [" ".join(texts[at : at + 10]) for at in range(0, 300, 10)]
    layouts = [
        conllu(SENTENCES[:300]).encode(),
        "\n".join(texts).encode(),
        "\r\n".join(texts).replace(" of ", "  of ").encode("utf-16"),
        " ".join(texts).encode(),
        "\n".join(paragraphs).encode(),
        "\n\n".join(textwrap.fill(paragraph, 70) for paragraph in paragraphs).encode(),
        "\n".join(texts + [text.upper() + "!" for text in texts]).encode(),
    ]
    digests = set()
    for layout in layouts:
        (tmp_path / "corpus").write_bytes(layout)
        digests.add(make_task("bshift", tmp_path / "corpus").digest)
    assert len(digests) == 1


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee met J. Roe in the U.S. Senate.", '"Why?" she asked.', "It cost 3.50 dollars!", "Fine."],
        ["Он пришёл домой.", "Она ушла."],
        ["वह घर गया।", "वह सो गया।"],
        ["it rained .", "we stayed in ."],
    ],
)
def test_running_text_is_cut_at_the_ends_of_sentences(sentences):
    assert cut_sentences(" ".join(sentences)) == sentences


def test_lines_without_stops_stay_lines():
    lines = ["the cat sat on a mat", "the dog lay in a box", "the owl hid in a log"]
    assert cut_sentences("\n".join(lines)) == lines


def test_bshift_works_on_scripts_with_vowel_signs(tmp_path):
    rng = Random(0)
    words = [first + "ि" + second + "ा" for first in "कखगचजतदनपम" for second in "कखगचजतदनपम"]
    (tmp_path / "hi.txt").write_text("\n".join(" ".join(rng.sample(words, 8)) for _ in range(100)), encoding="utf-8")
    assert len(make_task("bshift", tmp_path / "hi.txt").rows) == 100


def test_sentlen_leaves_out_a_thin_band_and_says_so(tmp_path):
    short = [text for text in ORIGINALS.values() if len(text.split()) <= 12]
    (tmp_path / "short.txt").write_text("\n".join([*short, "word " * 26]))
    task = make_task("sentlen", tmp_path / "short.txt")
    assert task.classes == ["05-08", "09-12"]
    assert "25-28" in task.note


@pytest.mark.parametrize(
    ("kind", "file", "content", "message"),
    [
        ("depth", "a.txt", b"", "Choose one of: sentlen, bshift, tense, somo"),
        ("bshift", "a.txt", None, "no file or folder"),
        ("bshift", "a.txt", b"", "too small"),
        ("bshift", "a.txt", b"Only one sentence is in this corpus.", "1 distinct"),
        ("somo", "a.txt", b"Plain text has no tags.", "not a treebank"),
        ("tense", "a.conllu", conllu(SENTENCES[:20]).encode(), "too small for Tense"),
        ("tense", "a.conllu", b"1\tbroken\n", "Line 1"),
        ("sentlen", "a.txt", b"a fine film\t1\na dull film\t0\n", "looks like a table"),
        ("sentlen", "a.csv", b"text,label\n", "looks like a table"),
        ("sentlen", "a.txt", b"\x00\x00\x01\x02" * 9, "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_explained(tmp_path, kind, file, content, message):
    if content is not None:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        make_task(kind, tmp_path / file)


def test_limits(treebank, monkeypatch):
    with pytest.raises(InputError, match="at least 12"):
        make_task("bshift", treebank, max_rows=3)
    monkeypatch.setattr(corpus, "MAX_CORPUS_BYTES", 1000)
    with pytest.raises(InputError, match="Use a sample"):
        make_task("bshift", treebank)


@pytest.mark.parametrize("kind", ["bshift", "somo"])
def test_a_bag_of_words_is_near_chance_on_a_real_treebank(real_data, kind):
    task = make_task(kind, real_data / "ud" / "fr")
    assert len(task.rows) > 3000
    assert bag_of_words_accuracy(task) == pytest.approx(0.5, abs=0.05)
