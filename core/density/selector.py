"""Density's selection of dimensions, as a scikit-learn estimator."""

from itertools import islice
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv, train_test_split
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from core.density import selection
from core.density.condense import first_reaching, status_of, threshold
from core.errors import InputError
from core.probes.features import PairModel, Scaler
from core.probes.full_probe import fit_full, has_signal
from core.tasks.splits import vector_numbers

_DEV_SHARE = 0.25


class CondensedFeatureSelector(SelectorMixin, BaseEstimator):
    """Greedy forward selection of the dimensions that an L2 logistic regression needs.

    Parameters
    ----------
    n_features : the most dimensions to pick, or None for no limit. Constant columns are never picked.
    retention : stop once this share of the full probe's gain over the base rate is retained on the validation
        set. Without `X_dev`, a quarter of the rows is held out for that.
    preset : "default" standardises and ranks candidates by a score test. "published" refits for every candidate
        on the values as they are, and picks by accuracy on `X_dev`, or else by cross-validation.
    pair_model : None for single vectors. With "products" (u, v, |u - v|, u * v) or "bilinear" (u' W v), X is u
        and v side by side, and a dimension is picked on both sides.
    C : the inverse penalty of the probes on chosen dimensions.
    cv : the folds of the published preset, as in scikit-learn.
    random_state : seeds the held-out quarter.

    Attributes
    ----------
    order_ : the chosen columns, first pick first.
    train_accuracy_, dev_accuracy_ : accuracy after each pick. The second is None without a validation set.
    coef_path_, intercept_path_ : the softmax probe after each pick, on the scaled features.
    dead_ : the constant columns.
    status_ : "reached", "not_reached" or "no_signal" (then nothing is picked); None without `retention`.
    """

    def __init__(
        self,
        n_features: int | None = 10,
        *,
        retention: float | None = None,
        preset: Literal["default", "published"] = "default",
        pair_model: PairModel | None = None,
        C: float = selection.SUBSET_C,
        cv: Any = 5,
        random_state: int | None = 0,
    ) -> None:
        self.n_features = n_features
        self.retention = retention
        self.preset = preset
        self.pair_model = pair_model
        self.C = C
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, X_dev: Any = None, y_dev: Any = None) -> "CondensedFeatureSelector":
        """Select dimensions of X, which is (rows, width), for predicting the classes y.

        `X_dev` and `y_dev` are an optional validation set. Rows of X that are also in it are not trained on.
        """
        self._check_options(X_dev, y_dev)
        X, y = validate_data(self, X, y, dtype=(np.float32, np.float64), ensure_min_samples=2)
        check_classification_targets(y)
        if len(np.unique(y)) < 2:
            raise InputError("y has one class. Give rows of two classes or more.")
        if X_dev is not None:
            X_dev, y_dev = validate_data(self, X_dev, y_dev, reset=False)
        elif self.retention is not None:
            train_rows, dev_rows = self._held_out_quarter(X, y)
            X, X_dev, y, y_dev = X[train_rows], X[dev_rows], y[train_rows], y[dev_rows]
        train_groups = dev_groups = None
        if X_dev is not None:
            groups = vector_numbers(np.concatenate([X, X_dev]))[:, 0]
            train_groups, dev_groups = groups[: len(X)], groups[len(X) :]
            is_new = ~np.isin(train_groups, dev_groups)
            X, y, train_groups = X[is_new], y[is_new], train_groups[is_new]
            if len(np.unique(y)) < 2:
                raise InputError("Too few rows of X remain without its copies of validation rows. Add distinct rows.")
        self.classes_ = np.unique(y if y_dev is None else np.concatenate([y, y_dev]))

        published = self.preset == "published"
        scaler = Scaler(standardize=not published, pair_model=self.pair_model or "products")
        train = scaler.rows(self._sides(X), np.searchsorted(self.classes_, y), len(self.classes_), train_groups)
        dev = None
        if X_dev is not None:
            dev = scaler.rows(self._sides(X_dev), np.searchsorted(self.classes_, y_dev), len(self.classes_), dev_groups)
        refitter = selection.Refitter(train, self.C)
        if not published:
            steps = selection.by_score_test(refitter, scaler.alive)
        elif dev is not None:
            steps = selection.fit_prefixes(refitter, selection.by_accuracy([(train, dev)], scaler.alive, C=self.C))
        else:
            folds = [(train.take(a), train.take(b)) for a, b in check_cv(self.cv, y, classifier=True).split(X, y)]
            steps = selection.fit_prefixes(refitter, selection.by_accuracy(folds, scaler.alive, C=self.C))

        enough, signal = np.inf, True
        if self.retention is not None and dev is not None:
            full = fit_full(train, dev, C=self.C if published else None)
            signal = has_signal(full, train, dev)
            enough = threshold(dev.majority_hits.mean(), full.dev_scores.mean(), self.retention)
        path, on_dev = [], []
        for step in islice(steps, self.n_features if signal else 0):
            path.append(step)
            if dev is not None:
                on_dev.append(step.hits(dev).mean())
                if on_dev[-1] >= enough:
                    break

        self.order_ = np.array(path[-1].dimensions if path else [], dtype=int)
        self.train_accuracy_ = np.array([step.hits(train).mean() for step in path])
        self.dev_accuracy_ = None if dev is None else np.array(on_dev)
        self.coef_path_ = [step.probe.weights if self.pair_model else step.probe.weights[:, :, 0] for step in path]
        self.intercept_path_ = [step.probe.intercepts for step in path]
        self.dead_ = np.flatnonzero(~scaler.alive)
        size = first_reaching(np.array(on_dev), enough)
        self.status_ = None if self.retention is None else status_of(signal, size)
        return self

    def _held_out_quarter(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the training rows and of a stratified validation set. Equal rows stay together."""
        groups = vector_numbers(X)[:, 0]
        distinct, first_rows = np.unique(groups, return_index=True)
        can_stratify = np.unique(y[first_rows], return_counts=True)[1].min() >= 1 / _DEV_SHARE
        _, held_out = train_test_split(
            distinct,
            test_size=_DEV_SHARE,
            stratify=y[first_rows] if can_stratify else None,
            random_state=self.random_state,
        )
        is_dev = np.isin(groups, held_out)
        return ~is_dev, is_dev

    def _sides(self, X: np.ndarray) -> np.ndarray:
        """Return X as (rows, 2, width) if it holds pairs, and otherwise as it is."""
        if self.pair_model and X.shape[1] % 2:
            raise InputError(f"Pairs need u and v side by side, and X has {X.shape[1]} columns. Use np.hstack([u, v]).")
        return X.reshape(len(X), 2, -1) if self.pair_model else X

    def _check_options(self, X_dev: Any, y_dev: Any) -> None:
        count, retention = self.n_features, self.retention
        for is_valid, cure in [
            (count is None or (isinstance(count, Integral) and count >= 1), "n_features must be 1 or more, or None"),
            (retention is None or (isinstance(retention, Real) and 0 < retention <= 1), "retention must be in (0, 1]"),
            (self.preset in ("default", "published"), "preset must be 'default' or 'published'"),
            (self.pair_model in (None, "products", "bilinear"), "pair_model must be None, 'products' or 'bilinear'"),
            (isinstance(self.C, Real) and self.C > 0, "C must be above 0"),
            ((X_dev is None) == (y_dev is None), "X_dev and y_dev must be given together"),
        ]:
            if not is_valid:
                raise InputError(f"{cure}.")

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        sides = 2 if self.pair_model else 1
        return np.tile(np.isin(np.arange(self.n_features_in_ // sides), self.order_), sides)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
