import gzip
import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from core.encoders import encode_task, encode_texts, resolve_encoder
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.word_files import read_word_counts
from core.errors import InputError

GLOVE = "the 1.0 0.0 0.0\ncat 0.0 2.0 0.0\ndog 0.0 0.0 4.0\ncafé 1.0 1.0 1.0\n"
THE, CAT, DOG = np.diag([1.0, 2, 4])


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return stream.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="words.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def less_first_singular_vector(vectors, training):
    direction = np.linalg.svd(np.array(vectors)[:training])[2][0]
    return [vector - (vector @ direction) * direction for vector in vectors]


FORMS = {
    "glove": GLOVE,
    "glove with a phrase": GLOVE.replace("cat 0", "cat @ home 9.0 9.0 9.0\ncat 0"),
    "word2vec with a wrong count": "3 3\n" + GLOVE,
    "fasttext": "5 3\n\xa0 7 7 7 \n" + GLOVE.replace("\n", " \n"),
    "tabs, CRLF and a BOM": "\ufeff" + GLOVE.replace(" ", "\t").replace("\n", "\r\n\r\n"),
    "utf-16": GLOVE.encode("utf-16"),
    "gzip": gzip.compress(GLOVE.encode(), mtime=0),
    "zip": zipped(vectors=GLOVE),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_plain_mean_over_each_kind_of_file(saved, form):
    found = encode_texts(["The cat, the zebra", "dog", "Café"], f"mean:{saved(FORMS[form])}")[0]
    assert_allclose(found, [(2 * THE + CAT) / 3, DOG, [1, 1, 1]], atol=1e-6)


def test_words_are_split_as_the_published_files_have_them(saved):
    path = saved("Apple 1 0\napple 0 1\ndo 2 0\nn't 0 4\nहिन्दी 5 5\n")
    found = encode_texts(["Apple", "APPLE", "don’t", "DON'T", "हिन्दी"], f"mean:{path}")[0]
    assert_allclose(found, [[1, 0], [0, 1], [1, 2], [1, 2], [5, 5]])


def test_sif_by_hand_is_fitted_on_the_training_rows_alone(saved, task_of):
    task = task_of(["the cat", "the the dog", "cat dog dog dog"], split=["train", "train", "test"])
    the, cat, dog = (0.001 / (0.001 + p) * v for p, v in ((3 / 5, THE), (1 / 5, CAT), (1 / 5, DOG)))
    means = [(the + cat) / 2, (2 * the + dog) / 3, (cat + 3 * dog) / 4]
    ((_, found),) = encode_task(task, f"sif:{saved(GLOVE)}")
    assert_allclose(found, less_first_singular_vector(means, 2), atol=1e-8)


def test_sif_of_one_task_is_not_served_to_another(saved, task_of):
    name, texts = f"sif:{saved(GLOVE)}", ["the cat", "the dog", "cat cat dog"]
    list(encode_task(task_of(texts, split=["train", "train", "test"]), name))
    the, cat, dog = (0.001 / (0.001 + p) * v for p, v in ((2 / 7, THE), (3 / 7, CAT), (2 / 7, DOG)))
    means = [(the + cat) / 2, (the + dog) / 2, (2 * cat + dog) / 3]
    assert_allclose(encode_texts(texts, name)[0], less_first_singular_vector(means, 3), atol=1e-8)


def test_sif_with_a_file_of_counts(saved):
    path, texts = saved(GLOVE + "The 1.0 0.0 0.0\n"), ["The cat", "the dog", "dog"]
    for counts, the_weight in ("the 9000\ncat 10\nzebra 990\n", 1 / 901), ("the 990\ncat 10\nzebra 9000\n", 1 / 100):
        encoder = resolve_encoder(f"sif:{path}", word_counts=saved(counts, "counts.txt"))
        means = [(the_weight * THE + CAT / 2) / 2, (the_weight * THE + DOG) / 2, DOG]
        assert_allclose(encode_texts(texts, encoder)[0], less_first_singular_vector(means, 3), atol=1e-6)


@pytest.mark.parametrize("name", ["bert", "gpt2", "t5"])
def test_the_mean_of_a_model_s_input_embeddings(built, texts, name):
    table = load_model(built(name), None).get_input_embeddings().weight.detach().numpy()
    ids = load_tokenizer(built(name), None)(texts, add_special_tokens=False)["input_ids"]
    assert_allclose(encode_texts(texts, f"mean:{built(name)}")[0], [table[each].mean(0) for each in ids], atol=1e-6)


def test_counts_reach_the_tokens_that_carry_a_space_or_a_capital(built, saved):
    encoder = resolve_encoder(f"sif:{built('gpt2')}", word_counts=saved("the 1000\n"))
    sizes = np.linalg.norm(encode_texts([" the", "the", "The", "x", "z", "q"], encoder)[0], axis=1)
    assert sizes[:3].max() < 0.01 * sizes[3:].max()


def test_texts_without_a_known_word_are_reported(saved):
    name = f"mean:{saved(GLOVE)}"
    with pytest.warns(UserWarning, match="1 of 2 texts have no word"):
        assert_allclose(encode_texts(["cat", "zebra"], name)[0], [CAT, [0, 0, 0]])
    with pytest.raises(InputError, match="knows no word"):
        encode_texts(["zebra"], name)


def test_a_first_word_without_its_count_is_reported(saved):
    with pytest.warns(UserWarning, match="Line 2 of words.txt has no count"):
        assert read_word_counts(saved("word,count\nthe,n/a\ncat,4")) == {"cat": 4}


def test_bytes_that_are_not_utf8_are_reported(saved):
    with pytest.warns(UserWarning, match="Line 4 of words.txt is not UTF-8"):
        assert_allclose(encode_texts(["cat"], f"mean:{saved(GLOVE.encode('cp1252'))}")[0], [CAT])


BROKEN = {
    "holds no word vectors": "",
    "Line 1 of": "Some plain prose.\n",
    "Line 2 of words.txt is not a word and 3 numbers": GLOVE.replace("2.0 0.0", "2.0"),
    "Line 3 of": GLOVE.replace("4.0", "nan"),
    "is binary": b"2 3\nthe " + np.ones(3, "f").tobytes(),
    "cannot be unpacked: it is damaged": FORMS["gzip"][:-12],
    "holds 2 files": zipped(a=GLOVE, b=GLOVE),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_of_vectors_is_explained(saved, cause):
    with pytest.raises(InputError, match=cause):
        encode_texts(["the cat dog"], f"mean:{saved(BROKEN[cause])}")


@pytest.mark.parametrize(
    "text",
    [
        "the 1200\n, 30\ncat 4\n",
        "Word counts\n\nword\tcount\nthe\t1,200\n,\t30\ncat\t4\n",
        'word,count\nthe,1200\n",",30\ncat,4\n,\n',
        '"the";"1200";\n",";"30";\n"cat";"4.0";\n',
        "the, 1200\n,, 30\ncat, 4",
        "   1200 the\n     30 ,\n      4 cat\n",
        "the 1.2E+03\n, 30\ncat 4\nTotal 1234\n",
    ],
)
def test_counts_as_people_save_them(saved, text):
    assert read_word_counts(saved(text)) == {"the": 1200, ",": 30, "cat": 4}


@pytest.mark.parametrize(
    "text", ["cat 4\nthe 1 200", "cat,4\nthe,1,200", "cat 4\nthe 1.200", "cat 4 NOUN", "cat 4\nthe", ""]
)
def test_doubtful_counts_are_refused(saved, text):
    with pytest.raises(InputError, match="Give lines such as"):
        read_word_counts(saved(text))
