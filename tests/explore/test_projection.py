import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from core.explore import projection
from core.explore.regions import RegionNamer
from core.explore.rows import largest_cap


def clusters(seed=0, count=150):
    rng = np.random.default_rng(seed)
    members = np.arange(count) % 5
    return members, (4 * rng.standard_normal((5, 12))[members] + rng.standard_normal((count, 12))).astype(np.float32)


def layout_of(vectors, start=None):
    is_continued = start is not None
    start = start if is_continued else projection.principal_layout(vectors)
    return projection.tsne_layout(projection.nearest(vectors), start, is_continued=is_continued, seed=0)


def test_neighbours_are_those_by_cosine_whatever_the_lengths():
    vectors = clusters()[1] * np.random.default_rng(1).uniform(0.1, 10, (150, 1))
    expected = np.argsort(cdist(vectors, vectors, "cosine"), axis=1)[:, 1:6]
    assert np.array_equal(projection.nearest(projection.unit_vectors(vectors), 5).points, expected)


def test_a_layout_keeps_clusters_apart_and_repeats_exactly():
    members, vectors = clusters()
    layout = layout_of(vectors)
    assert (members[projection.nearest(layout, 5).points] == members[:, None]).all()
    assert np.array_equal(layout, layout_of(vectors))


def test_a_continued_layout_leaves_each_cluster_in_its_place():
    members, vectors = clusters()
    first = layout_of(vectors)
    # The same clusters with other distances between them, which a fresh layout would arrange otherwise.
    second = layout_of(clusters(seed=1)[1], start=first)
    centres = [pd.DataFrame(each).groupby(members).mean() for each in (first, second)]
    assert cdist(*centres).argmin(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_mirrored_and_turned_layout_is_turned_back():
    layout = np.random.default_rng(0).standard_normal((20, 2))
    moved = layout @ np.array([[0.6, 0.8], [0.8, -0.6]])
    assert moved @ projection.rotation_onto(moved, layout) == pytest.approx(layout)


def test_a_flat_map_of_flat_data_keeps_every_neighbour_and_a_shuffled_one_few():
    rng = np.random.default_rng(0)
    flat = rng.standard_normal((200, 2))
    neighbours = projection.nearest(flat)
    assert (projection.neighbours_kept(neighbours, flat) == 10).all()
    assert projection.neighbours_kept(neighbours, rng.permutation(flat)).mean() == pytest.approx(0.5, abs=0.25)


def test_a_new_point_goes_into_a_cluster_and_not_between_two():
    positions = np.array([[0, 0], [10, 0], [0, 1], [10, 1], [1, 0], [10, 2]], dtype=float)
    assert projection.place_among(positions) == pytest.approx([1 / 3, 1 / 3])


def test_a_region_is_named_by_the_words_that_others_lack():
    texts = [f"the report on {topic} number {row}" for topic in ("football goals", "bank rates") for row in range(10)]
    layout = np.repeat([[0.0, 0], [5, 5]], 10, axis=0) + np.random.default_rng(0).normal(0, 0.1, (20, 2))
    regions = RegionNamer(pd.DataFrame({"text": texts})).regions(layout, seed=0).sort_values("x")
    assert regions["name"].tolist() == ["football, goals", "bank, rates"]
    assert RegionNamer(pd.DataFrame({"text": ["1", "2"] * 10})).regions(layout, seed=0).empty


@given(st.lists(st.integers(0, 300), min_size=3, max_size=3), st.integers(3, 500))
def test_the_cap_is_the_largest_that_keeps_to_the_limit(sizes, most):
    cap = largest_cap(sizes, most)
    assert np.minimum(sizes, cap).sum() <= most
    assert cap == max(sizes) or np.minimum(sizes, cap + 1).sum() > most
