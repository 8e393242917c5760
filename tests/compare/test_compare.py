from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, MinMaxScaler, StandardScaler

import encoderscope as es
from core.compare import CompareSpec
from core.compare.analysis import ANALYSIS
from core.compare.compressions import in_one_byte
from core.compare.speed import speeds_by_layer
from core.compare.summary import faster_rival, recommending
from core.compare.tabs import decisions, probes_on_offer
from core.devices import device_name
from core.encoders import import_vectors
from core.figures.drawing import tabs_of
from core.figures.view import Note, Table, View


def blocks(result, title, kind, **choices):
    (tab,) = (tab for tab in tabs_of(result) if tab.title == title)
    return [block for block in tab.draw(View(result, choices)) if isinstance(block, kind)]


def test_every_compression_scores_as_scikit_learn_does_and_the_planted_one_is_recommended(planted):
    task = planted({17: 8}, width=32)
    spreads = np.linspace(3, 1, 32, dtype=np.float32)
    result = es.compare(task := replace(task, vectors=task.vectors * spreads + 5), tolerance=0.02)
    compressions = result.tables["compression"].set_index(["method", "bytes"])
    X, y, train, test = task.vectors, task.rows["label"], task.in_split("train"), task.in_split("test")
    in_256_levels = [MinMaxScaler((0, 255), clip=True), FunctionTransformer(np.rint)]
    for compression, columns, steps in [
        (("full", 128), slice(None), []),
        (("int8", 32), slice(None), []),
        (("sign_bits", 4), slice(None), [StandardScaler(), Binarizer()]),
        (("pca", 64), slice(None), [PCA(16)]),
        (("leading", 32), slice(8), []),
        (("condensed", 4), [17], []),
        (("pca_int8", 16), slice(None), [PCA(16), *in_256_levels]),
        (("leading_int8", 8), slice(8), in_256_levels),
        (("condensed_int8", 1), [17], in_256_levels),
    ]:
        peer = make_pipeline(*steps, StandardScaler(), LogisticRegression(C=compressions["C"][compression], tol=1e-8))
        expected = peer.fit(X[train][:, columns], y[train]).score(X[test][:, columns], y[test])
        assert compressions["score"][compression] == pytest.approx(expected, abs=0.007), compression
    assert compressions.index[compressions["recommended"]].tolist() == [("condensed_int8", 1)]
    np.testing.assert_allclose(
        compressions["gap"], compressions["score"] - compressions["score"]["full", 128], atol=1e-9
    )
    assert "1 of 128 bytes" in result.finding


def test_one_byte_keeps_256_levels_and_half_a_step():
    X = np.random.default_rng(0).standard_normal((5000, 3))
    kept = in_one_byte(X, X)
    assert len(np.unique(kept[:, 0])) <= 256
    assert (np.abs(kept - X) <= np.ptp(X, axis=0) / 510 + 1e-9).all()


def test_dev_alone_recommends_and_ranks(planted):
    task = planted({1: 2, 2: 1, 3: 1}, width=8)
    flipped = task.rows["label"].mask(task.in_split("test"), task.rows["label"].map({"yes": "no", "no": "yes"}))
    one, other = (
        es.compare(each, label_curve=False).tables
        for each in (task, replace(task, rows=task.rows.assign(label=flipped)))
    )
    assert one["compression"][["bytes", "dev_score", "recommended"]].equals(
        other["compression"][["bytes", "dev_score", "recommended"]]
    )
    assert one["leaderboard"][["encoder", "rank"]].equals(other["leaderboard"][["encoder", "rank"]])


def test_the_recommendation_worked_by_hand():
    compressions = pd.DataFrame({"method": ["full", "int8", "pca", "leading", "pca"], "bytes": [64, 16, 8, 8, 4]})
    compressions = compressions.assign(task="t", encoder="e", dev_score=[0.9, 0.9, 0.88, 0.89, 0.7])
    chosen = [recommending(compressions, each)["recommended"].idxmax() for each in (0, 0.01, 0.05, 0.2)]
    assert chosen == [1, 3, 3, 4]


@pytest.mark.slow
def test_encoders_are_ranked_beside_the_baselines(keyword_task):
    task, rng = keyword_task(), np.random.default_rng(0)
    task = replace(task, rows=task.rows.drop_duplicates("text", ignore_index=True))
    is_good = (task.rows["label"] == "good").to_numpy()[:, None]
    names = [
        import_vectors(name, task, rng.standard_normal((len(is_good), 6)) + shift * is_good)
        for name, shift in [("noise", 0), ("fair", 0.9)]
    ]
    result = es.compare(task, encoder=names)
    board = result.tables["leaderboard"].set_index("encoder")
    assert board.index[:2].tolist() == ["TF-IDF", "vectors:fair"] and board["rank"].iloc[:2].tolist() == [1, 2]
    train, test = (task.rows[task.in_split(split)] for split in ("train", "test"))
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression(C=30)).fit(train["text"], train["label"])
    assert board["score"]["TF-IDF"] == peer.score(test["text"], test["label"]) == 1
    assert board["score"]["base rate"] == test["label"].value_counts(normalize=True).max()
    assert board["gap_high"]["vectors:fair"] < 0 and board["bytes"]["vectors:fair"] == 24
    assert "try counting words (TF-IDF) first: it reaches 100.0% accuracy" in result.finding
    assert f"vectors:fair {board['score']['vectors:fair']:.1%}" in result.finding
    assert result.tables["compression"].groupby("encoder")["recommended"].sum().tolist() == [1, 1]

    answers = result.tables["predictions"].pivot(index="row", columns="encoder", values="predicted")
    *_, rows = blocks(result, "Predictions", Table, rows="differing", rival="TF-IDF")
    assert rows.data["row"].tolist() == answers.index[answers["TF-IDF"] != answers["vectors:fair"]].tolist()
    assert rows.data["text"].tolist() == task.rows["text"][rows.data["row"]].tolist()


@pytest.mark.slow
def test_the_curve_of_labels_says_whether_more_would_help(planted):
    hungry = planted(dict.fromkeys(range(200), 1), width=200, rows=4000).capped(300, splits=("train",))
    for task, words in (hungry, "would probably help"), (planted({0: 3}, width=2), "no clear gain"):
        result = es.compare(task)
        assert words in blocks(result, "Layers and labels", Note)[-1].text
        assert result.tables["label_curve"]["score"].iloc[-1] == pytest.approx(result.tables["leaderboard"]["score"][0])
    assert result.tables["label_curve"]["train_rows"].tolist() == [28, 56, 112, 225, 450, 900]


@pytest.mark.slow
def test_layers_pairs_speed_and_a_failed_encoder(small_bert, keyword_task, tmp_path):
    result = es.compare(keyword_task(pair=True), encoder=[small_bert(2), "no/such/model"], layer="all", metric="auroc")
    board = result.tables["leaderboard"].query("not is_floor")
    assert sorted(board["layer"]) == [0, 1, 2] and (board["texts_per_second"] > 0).all()
    assert board.sort_values("layer")["texts_per_second"].is_monotonic_decreasing
    assert set(board["device"]) == {device_name()}
    assert set(result.tables["compression"]["layer"]) == {board["layer"].iloc[0]}
    assert "no/such/model failed" in result.about.failures[0]
    assert result.figures == ["leaderboard", "layers", "labels", "bytes", "confusion"]
    shared, whole = (result.report(tmp_path / "report.html", with_texts=each).read_text() for each in (False, True))
    text = result.tables["texts"]["text"].iloc[0]
    assert (
        "Leaderboard" in shared
        and "Scores by class" in whole
        and "Scores by class" not in shared
        and text not in shared
    )


def test_noise_is_no_signal_and_no_encoder_is_an_error(planted, keyword_task):
    assert es.compare(planted({}, seed=1)).finding.startswith("No signal for planted")
    with pytest.raises(es.InputError, match="no/such/model"):
        es.compare(keyword_task(), encoder="no/such/model")


def test_the_saved_probe_is_the_best_layer_s_and_the_decisions_name_its_surest_mistakes(planted, tmp_path):
    task = planted({1: 2}, width=6, rows=600)
    layers = np.stack([task.vectors[::-1], task.vectors, np.roll(task.vectors, 7, axis=0)], axis=1)
    result = es.compare((layers, task.rows["label"]), label_curve=False, save_probe=tmp_path / "probe")
    said = result.tables["predictions"]
    assert set(said["layer"]) == {1}
    assert es.load_probe(tmp_path / "probe").predict(layers[said["row"], 1]).tolist() == said["predicted"].tolist()
    use, store, check, table = decisions(View(result))
    wrong = said[said["label"] != said["predicted"]]
    assert "layer 1 was chosen on the validation set" in use.text and "of 24 bytes" in store.text
    assert f"is wrong on {len(wrong)} of {len(said)} test rows" in check.text
    assert table.data["row"].tolist() == wrong.nlargest(5, "probability")["row"].tolist()


def test_the_time_of_a_layer_between_two_timed_ones_is_interpolated():
    timed = []

    def speed_at(layer):
        timed.append(layer)
        return 1 / (0.001 + 0.002 * layer)

    np.testing.assert_allclose(speeds_by_layer(speed_at, [0, 3, 12]), [1000, 1000 / 7, 40])
    assert timed == [0, 12]
    assert speeds_by_layer({1: 90, 2: 100}.get, [1, 2]).tolist() == [100, 100]


def test_the_fastest_layer_within_the_tolerance_is_advised_and_its_probe_is_on_offer(planted, tmp_path):
    task = planted({1: 2}, width=6, rows=600)
    layers = np.stack([task.vectors[::-1], task.vectors, task.vectors], axis=1)
    result = es.compare((layers, task.rows["label"]), label_curve=False)
    board = result.tables["leaderboard"]
    board["texts_per_second"] = board["layer"].map({0: 900, 1: 200, 2: 100}).astype(float)
    leader = board.iloc[0]
    assert (leader["layer"], faster_rival(board, leader, 0.01)["layer"]) == (2, 1)
    assert faster_rival(board, leader, 1)["layer"] == 0
    assert faster_rival(board.assign(texts_per_second=100.0), leader, 1) is None
    assert "At 2.0 times the speed, own vectors at layer 1 reaches" in result.finding
    offered = probes_on_offer(View(result))
    assert list(offered) == [f"own vectors at layer {each}" for each in ("2 (best)", "1 (faster)", "0")]
    probe = es.load_probe(es.save_probe(result.tables, tmp_path / "probe", layer=1))
    assert probe.encoder.layers == (1,)


def test_the_decisions_name_their_task_and_a_class_that_is_mostly_wrong():
    rng = np.random.default_rng(0)
    labels = rng.choice(["cat", "dog", "wolf"], 900, p=[0.45, 0.4, 0.15])
    vectors = rng.standard_normal((900, 4)) + 5 * (labels == "cat")[:, None]
    result = es.compare((vectors, labels), name="animals", metric="accuracy", label_curve=False)
    *notes, table = decisions(View(result))
    wolves = result.tables["predictions"].query("label == 'wolf'")
    assert all("animals" in note.lead for note in notes) and table.wrap
    right = (wolves["predicted"] == "wolf").sum()
    assert f"One class is mostly wrong: “wolf” ({right} of {len(wolves)} right)" in notes[-1].text


def test_the_decision_for_an_encoder_of_noise_is_tf_idf_and_no_more(keyword_task):
    task = keyword_task()
    task = replace(task, rows=task.rows.drop_duplicates("text", ignore_index=True))
    name = import_vectors("noise", task, np.random.default_rng(0).standard_normal((len(task.rows), 6)))
    (only,) = decisions(View(es.compare(task, encoder=name, label_curve=False)))
    assert "do not use it" in only.text and "TF-IDF leads" in only.text


def test_a_speed_is_cached_with_its_device(small_bert, keyword_task, planted, monkeypatch):
    spec = CompareSpec(tasks=[keyword_task(), planted({})], encoders=[small_bert(2)])

    def keys_on(device):
        monkeypatch.setattr("core.compare.speed.device_name", lambda: device)
        return {cell.label: cell.key for cell in ANALYSIS.cells(0, spec, {})}

    on_cpu, on_gpu = keys_on("cpu"), keys_on("cuda:0")
    (changed,) = (label for label in on_cpu if on_cpu[label] != on_gpu[label])
    assert changed.endswith(spec.encoders[0].name)


def test_copies_of_test_rows_do_not_lift_random_labels_above_chance():
    rng = np.random.default_rng(0)
    vectors, labels = rng.standard_normal((600, 300), dtype=np.float32), rng.choice(["no", "yes"], 600)
    order = np.r_[:600, :150]
    rows = pd.DataFrame({"split": np.repeat(["train", "dev", "test"], [300, 150, 300]), "label": labels[order]})
    result = es.compare(es.Task("copied", rows, vectors[order]), label_curve=False)
    row = result.tables["leaderboard"].query("not is_floor").iloc[0]
    assert (row["train_rows"], row["test_rows"]) == (150, 300)
    assert row["score_low"] < 0.5 < row["score_high"] and result.finding.startswith("No signal")
    assert [each.caution for each in result.warnings if each.kind == "copies_left_out"] == [False]
