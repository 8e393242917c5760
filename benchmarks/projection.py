"""Compare the libraries that could lay out Explore's map, and measure how well its layers are aligned.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.projection

Each library runs in a new process on MiniLM's vectors of 1,500 trec questions, and then places 50 further ones.
"Kept" is the share of a text's ten nearest neighbours by cosine that are among its ten nearest on the map. Times are
processor time. UMAP comes with the extra `benchmarks`.
"""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from core.explore import projection
from core.explore.spec import NEIGHBOURS

TEXTS, NEW_TEXTS = 1500, 50
Placer = Callable[[np.ndarray], np.ndarray] | None


def ours(vectors: np.ndarray) -> tuple[np.ndarray, Placer]:
    start = projection.principal_layout(vectors)
    layout = projection.tsne_layout(projection.nearest(vectors), start, is_continued=False, seed=0)
    return layout, lambda new: projection.place_among(layout[np.argsort(-vectors @ new)[:NEIGHBOURS]])


def open_tsne(vectors: np.ndarray) -> tuple[np.ndarray, Placer]:
    from openTSNE import TSNE

    layout = TSNE(random_state=0).fit(vectors)
    # Not a copy, since `transform` centres the layout in place.
    return layout.view(np.ndarray), lambda new: np.array(layout.transform(new[None]))[0]


def umap(vectors: np.ndarray) -> tuple[np.ndarray, Placer]:
    from umap import UMAP

    model = UMAP(random_state=0, n_jobs=1).fit(vectors)
    return model.embedding_, lambda new: model.transform(new[None])[0]


def scikit_learn(vectors: np.ndarray) -> tuple[np.ndarray, Placer]:
    from sklearn.manifold import TSNE

    return TSNE(random_state=0).fit_transform(vectors), None


def principal_components(vectors: np.ndarray) -> tuple[np.ndarray, Placer]:
    return projection.principal_layout(vectors), None


METHODS = {
    "openTSNE, as Explore runs it": ours,
    "openTSNE's defaults": open_tsne,
    "UMAP's defaults": umap,
    "scikit-learn's t-SNE": scikit_learn,
    "Principal components": principal_components,
}


def kept(vectors: np.ndarray, layout: np.ndarray) -> float:
    return projection.neighbours_kept(projection.nearest(vectors, NEIGHBOURS), layout).mean() / NEIGHBOURS


def measure(name: str, vectors: np.ndarray, new: np.ndarray) -> str:
    """Return a method's row of the table. Its time includes importing its library."""
    started = time.process_time()
    layout, place = METHODS[name](vectors)
    line = f"| {name} | {time.process_time() - started:.1f} | {kept(vectors, layout):.2f} |"
    if place is None:
        return f"{line} – | – |"
    seconds, shares = [], []
    for vector in new:
        started = time.process_time()
        position = place(vector)
        seconds.append(time.process_time() - started)
        on_map = np.argsort(np.linalg.norm(layout - position, axis=1))[:NEIGHBOURS]
        shares.append(np.isin(np.argsort(-vectors @ vector)[:NEIGHBOURS], on_map).mean())
    return f"{line} {1000 * np.median(seconds):.1f} | {np.mean(shares):.2f} |"


def alignment(layers: list[np.ndarray], *, is_continued: bool) -> str:
    """Return how far the median point moves from layer to layer, where a map's radius is 1, and what is kept."""
    layouts: list[np.ndarray] = []
    for vectors in layers:
        continues = is_continued and bool(layouts)
        start = layouts[-1] if continues else projection.principal_layout(vectors)
        layout = projection.tsne_layout(projection.nearest(vectors), start, is_continued=continues, seed=0)
        layouts.append(layout @ projection.rotation_onto(layout, layouts[-1]) if layouts else layout)
    moved = np.median(np.linalg.norm(np.diff(layouts, axis=0), axis=-1), axis=1).mean()
    share = np.mean(list(map(kept, layers, layouts)))
    return f"| {'From the layer before' if is_continued else 'Anew, then rotated'} | {moved:.2f} | {share:.2f} |"


def main() -> None:
    from benchmarks.studies.suite import data_folder
    from core.encoders import encode_texts, resolve_encoder
    from core.tasks import load_task

    data_folder()
    texts = load_task("trec").rows["text"].drop_duplicates().sample(TEXTS + NEW_TEXTS, random_state=0).tolist()
    layers = list(map(projection.unit_vectors, encode_texts(texts, resolve_encoder(layers="all")).values()))
    print("| Method | Seconds | Kept | Milliseconds to place a text | Kept for it |\n" + "| --- " * 5 + "|")
    for name in METHODS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure, name, layers[-1][:TEXTS], layers[-1][TEXTS:]).result(), flush=True)
    print("\n| Each layer's map | Distance moved | Kept |\n" + "| --- " * 3 + "|")
    for is_continued in True, False:
        print(alignment([each[:TEXTS] for each in layers], is_continued=is_continued), flush=True)


if __name__ == "__main__":
    main()
