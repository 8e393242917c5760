# Written by `make docs` from the analyses' specs, so that editors can complete the keywords.
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from core import InputError as InputError
from core import __version__ as __version__
from core.ablate import AblateSpec as AblateSpec
from core.ablate.saved_eraser import Eraser as Eraser
from core.ablate.saved_eraser import load_eraser as load_eraser
from core.api.result import Result as Result
from core.api.result import load_result as load_result
from core.api.result import run as run
from core.compare import CompareSpec as CompareSpec
from core.controls import ControlsSpec as ControlsSpec
from core.density import CondensedFeatureSelector as CondensedFeatureSelector
from core.density import DensitySpec as DensitySpec
from core.density import Probe as Probe
from core.density import load_probe as load_probe
from core.density import reduced_vectors as reduced_vectors
from core.density import save_probe as save_probe
from core.density import summary_at as summary_at
from core.emd import DistilSpec as DistilSpec
from core.emd import FlowSpec as FlowSpec
from core.emd import save_student as save_student
from core.emd import solve_flow as solve_flow
from core.encoders import DEFAULT_ENCODER as DEFAULT_ENCODER
from core.encoders import Encoder as Encoder
from core.encoders import clear_cache as clear_cache
from core.encoders import encode_task as encode_task
from core.encoders import encode_texts as encode_texts
from core.encoders import import_vectors as import_vectors
from core.encoders import resolve_encoder as resolve_encoder
from core.encoders import resolve_encoders as resolve_encoders
from core.encoders import texts_to_encode as texts_to_encode
from core.encoders import truncated_share as truncated_share
from core.report import write_report as write_report
from core.runs import cancel as cancel
from core.runs import delete_run as delete_run
from core.runs import estimate_seconds as estimate_seconds
from core.runs import export_bundle as export_bundle
from core.runs import import_bundle as import_bundle
from core.runs import parse_spec as parse_spec
from core.runs import rename_run as rename_run
from core.runs import submit as submit
from core.stories import StoriesSpec as StoriesSpec
from core.stories import StoryColumns as StoryColumns
from core.stories import Training as ScorerTraining
from core.stories import Variant as Variant
from core.stories import ablations as ablations
from core.stories import open_stories as open_stories
from core.stories import save_scorer as save_scorer
from core.tasks import SPLITS as SPLITS
from core.tasks import Reading as Reading
from core.tasks import ReadOptions as ReadOptions
from core.tasks import Task as Task
from core.tasks import TaskInfo as TaskInfo
from core.tasks import delete_task as delete_task
from core.tasks import list_tasks as list_tasks
from core.tasks import load_task as load_task
from core.tasks import open_task as open_task
from core.tasks import read_task as read_task
from core.tasks import save_task as save_task
from core.tasks import snapshot as snapshot
from core.tasks import task_by_digest as task_by_digest
from core.tasks.catalogue import fetch_task as fetch_task
from core.tasks.maker import make_task as make_task
from core.transfer import Training as TransferTraining
from core.transfer import TransferSpec as TransferSpec
from core.transfer import read_measurements as read_measurements
from core.transfer import save_best_model as save_best_model
from core.warnings import WarningRecord as WarningRecord

__all__ = [
    "DEFAULT_ENCODER",
    "SPLITS",
    "AblateSpec",
    "CompareSpec",
    "CondensedFeatureSelector",
    "ControlsSpec",
    "DensitySpec",
    "DistilSpec",
    "Encoder",
    "Eraser",
    "FlowSpec",
    "InputError",
    "Probe",
    "ReadOptions",
    "Reading",
    "Result",
    "ScorerTraining",
    "StoriesSpec",
    "StoryColumns",
    "Task",
    "TaskInfo",
    "TransferSpec",
    "TransferTraining",
    "Variant",
    "WarningRecord",
    "__version__",
    "ablate",
    "ablations",
    "cancel",
    "clear_cache",
    "compare",
    "controls",
    "delete_run",
    "delete_task",
    "density",
    "distil",
    "encode_task",
    "encode_texts",
    "estimate_seconds",
    "export_bundle",
    "fetch_task",
    "flow",
    "import_bundle",
    "import_vectors",
    "list_tasks",
    "load_eraser",
    "load_probe",
    "load_result",
    "load_task",
    "make_task",
    "open_stories",
    "open_task",
    "parse_spec",
    "read_measurements",
    "read_task",
    "reduced_vectors",
    "rename_run",
    "resolve_encoder",
    "resolve_encoders",
    "run",
    "save_best_model",
    "save_probe",
    "save_scorer",
    "save_student",
    "save_task",
    "snapshot",
    "solve_flow",
    "stories",
    "submit",
    "summary_at",
    "task_by_digest",
    "texts_to_encode",
    "transfer",
    "truncated_share",
    "write_report",
]

def density(
    data: Any = ...,
    *,
    encoder: Any = ...,
    metric: Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "r2", "spearman"] | None = ...,
    class_weights: Literal["auto", "balanced", "none"] = ...,
    preset: Literal["default", "published"] = ...,
    retention: float = ...,
    max_dims: int | None = ...,
    pair_model: Literal["products", "bilinear"] = ...,
    choose_c: bool = ...,
    probe: Literal["all", "set"] = ...,
    stop_at_retention: bool = ...,
    baselines: Literal["random", "rotation", "pca", "untrained"]
    | Sequence[Literal["random", "rotation", "pca", "untrained"]]
    | Literal["all", "none"] = ...,
    resamples: int = ...,
    sentence: str | None = ...,
    layer: int | str | Sequence[int | str] = ...,
    site: Literal["residual", "mlp", "heads"] = ...,
    pooling: Literal["mean", "cls", "max", "last"]
    | Sequence[Literal["mean", "cls", "max", "last"]]
    | Literal["all", "none"] = ...,
    max_length: int | None = ...,
    prefix: str | None = ...,
    word_counts: str | None = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    save_probe: str | Path | None = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """How few dimensions carry my task, in which encoder and layer?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    encoder (default: sentence-transformers/all-MiniLM-L6-v2)
        Each is a Hugging Face name, perhaps with @revision, or a folder, untrained:MODEL (random weights),
        sif:SOURCE or mean:SOURCE (averages of word vectors, from a file or a model's input embeddings),
        infersent:FOLDER or vectors:NAME (imported). Outside the dashboard it can be python:module:function.

    Advanced:

    metric (default: accuracy, or balanced accuracy if skewed)
        Dev chooses by this, and the figures show it. A task is skewed if a third of its classes have a quarter of
        the commonest one's rows or fewer. Several labels a row count as skewed, and scores get R².
    class_weights (default: auto)
        Balanced weights give every class the same weight in a probe's loss. Auto uses them for every metric but
        accuracy.
    preset (default: default)
        The default standardises the vectors, chooses C on dev and selects by a score test. The published method
        takes raw vectors and C = 1, and refits for every candidate, which is hundreds of times slower.
    retention (default: 0.8)
        The condensed set is the smallest that keeps this share of the gain over the base rate on dev.
    max_dims (default: no limit)
        The search tries every size up to this one, and stops there. Without it, the steps grow sparser after 50
        dimensions.
    pair_model (default: products)
        A pair's probe reads u, v, |u - v| and u * v, or is the bilinear u' W v.
    choose_c (default: on)
        Dev chooses the penalty as the set grows. Otherwise C is 1.
    probe (default: all)
        The probe that is saved, and whose predictions are shown, reads all dimensions or the condensed set.
    stop_at_retention (default: off)
        Stop as soon as the ratio is reached.
    baselines (default: random, rotation, pca, untrained)
        These curves are drawn for comparison. The untrained encoder doubles the time for encoding.
    resamples (default: 20)
        Repeat the selection on this many halves of train.
    sentence (default: none)
        Also trace the best units and the probe over this text's tokens.
    layer (default: last)
        The layers to read: numbers, last or all. Layer 0 is the embeddings.
    site (default: residual)
        Read a transformer's residual stream, its feed-forward neurons, or each attention head's output before the
        projection. Density picks heads whole.
    pooling (default: the model's own)
        How the tokens' vectors become one. Several are compared.
    max_length (default: the model's own)
        Longer texts are cut at the end.
    prefix (default: the model's own)
        This is put before every text exactly as typed. A single space means no prefix.
    word_counts (default: counted in the training texts)
        The path of a file with lines such as `the 53097401`. Only sif: encoders use it.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    save_probe (default: none)
        Write the probe to this new or empty folder.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def compare(
    data: Any = ...,
    *,
    encoder: Any = ...,
    metric: Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "r2", "spearman"] | None = ...,
    class_weights: Literal["auto", "balanced", "none"] = ...,
    label_curve: bool = ...,
    tolerance: float = ...,
    layer: int | str | Sequence[int | str] = ...,
    site: Literal["residual", "mlp", "heads"] = ...,
    pooling: Literal["mean", "cls", "max", "last"]
    | Sequence[Literal["mean", "cls", "max", "last"]]
    | Literal["all", "none"] = ...,
    max_length: int | None = ...,
    prefix: str | None = ...,
    word_counts: str | None = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    save_probe: str | Path | None = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Which encoder and layer should I use, and how small can its vectors be?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    encoder (default: sentence-transformers/all-MiniLM-L6-v2)
        Each is a Hugging Face name, perhaps with @revision, or a folder, untrained:MODEL (random weights),
        sif:SOURCE or mean:SOURCE (averages of word vectors, from a file or a model's input embeddings),
        infersent:FOLDER or vectors:NAME (imported). Outside the dashboard it can be python:module:function.

    Advanced:

    metric (default: accuracy, or balanced accuracy if skewed)
        Dev chooses by this, and the figures show it. A task is skewed if a third of its classes have a quarter of
        the commonest one's rows or fewer. Several labels a row count as skewed, and scores get R².
    class_weights (default: auto)
        Balanced weights give every class the same weight in a probe's loss. Auto uses them for every metric but
        accuracy.
    label_curve (default: on)
        Also fit the probes on a half, a quarter and so on of train.
    tolerance (default: 0.01)
        A smaller form of the vectors may score this much less on dev than the full vector. 0.01 is one point.
    layer (default: last)
        The layers to read: numbers, last or all. Layer 0 is the embeddings.
    site (default: residual)
        Read a transformer's residual stream, its feed-forward neurons, or each attention head's output before the
        projection. Density picks heads whole.
    pooling (default: the model's own)
        How the tokens' vectors become one. Several are compared.
    max_length (default: the model's own)
        Longer texts are cut at the end.
    prefix (default: the model's own)
        This is put before every text exactly as typed. A single space means no prefix.
    word_counts (default: counted in the training texts)
        The path of a file with lines such as `the 53097401`. Only sif: encoders use it.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    save_probe (default: none)
        Write the probe of the best encoder and layer to this new or empty folder.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def transfer(
    data: Any = ...,
    *,
    encoder: Any = ...,
    preset: Literal["default", "published"] = ...,
    retention: float = ...,
    max_dims: int = ...,
    pair_model: Literal["products", "bilinear"] = ...,
    budget: int = ...,
    source: str | Sequence[str] = ...,
    target: str | Sequence[str] = ...,
    target_rows: int | None = ...,
    tune: Any = ...,
    keep_shared: bool = ...,
    check_target: str | Sequence[str] = ...,
    minutes: float | None = ...,
    measured: Any = ...,
    layer: int | str | Sequence[int | str] = ...,
    site: Literal["residual", "mlp", "heads"] = ...,
    pooling: Literal["mean", "cls", "max", "last"]
    | Sequence[Literal["mean", "cls", "max", "last"]]
    | Literal["all", "none"] = ...,
    max_length: int | None = ...,
    prefix: str | None = ...,
    word_counts: str | None = ...,
    check: Any = ...,
    seeds: int = ...,
    draws: int = ...,
    source_epochs: int | None = ...,
    target_epochs: int | None = ...,
    learning_rate: float | None = ...,
    check_max_length: int = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    out: str | Path | None = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Which other task should I pre-train on?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    encoder (default: sentence-transformers/all-MiniLM-L6-v2)
        Each is a Hugging Face name, perhaps with @revision, or a folder, untrained:MODEL (random weights),
        sif:SOURCE or mean:SOURCE (averages of word vectors, from a file or a model's input embeddings),
        infersent:FOLDER or vectors:NAME (imported). Outside the dashboard it can be python:module:function.

    Advanced:

    preset (default: default)
        The default standardises the vectors, chooses C on dev and selects by a score test. The published method
        takes raw vectors and C = 1, and refits for every candidate, which is hundreds of times slower.
    retention (default: 0.8)
        The condensed set is the smallest that keeps this share of the gain over the base rate on dev.
    max_dims (default: 100)
        A source's set is cut here if it has not reached the ratio.
    pair_model (default: products)
        A pair's probe reads u, v, |u - v| and u * v, or is the bilinear u' W v.
    budget (default: 10)
        Every source gets this many dimensions under the equal budget.
    source (default: all)
        Consider only these of the tasks for pre-training.
    target (default: all)
        Give advice for only these of the tasks.
    target_rows (default: all rows)
        Pre-training matters most when a target has few rows. With thousands, the ranking drowns in noise.
    tune (default: auto)
        The tuned gain is predicted by tuning this model on each source. With auto it is the model of the check, or
        else a two-layer BERT. With none, only the quick methods run.
    keep_shared (default: off)
        Tune on a source's rows even where the target has the same texts. This flatters the source.
    check_target (default: all)
        Train for only these targets. The others keep their predictions.
    minutes (default: no search)
        Find one target's best source in about this time: train the best predicted sources, and drop clear losers
        early. The quick methods are left out.
    measured (default: none)
        Check the advice against a table with the columns source, target, score and, for several runs, seed.
    layer (default: last)
        The layers to read: numbers, last or all. Layer 0 is the embeddings.
    site (default: residual)
        Read a transformer's residual stream, its feed-forward neurons, or each attention head's output before the
        projection. Density picks heads whole.
    pooling (default: the model's own)
        How the tokens' vectors become one. Several are compared.
    max_length (default: the model's own)
        Longer texts are cut at the end.
    prefix (default: the model's own)
        This is put before every text exactly as typed. A single space means no prefix.
    word_counts (default: counted in the training texts)
        The path of a file with lines such as `the 53097401`. Only sif: encoders use it.
    check (default: no check)
        Check the advice by really training this model: default (a two-layer BERT), any other Hugging Face name or
        folder, or lstm (as published).
    seeds (default: 3)
        Repeat every training with this many seeds.
    draws (default: 4)
        Fine-tune on this many draws of the target's rows, for a fixed number of steps. With 0, and always for the
        LSTM, there is one set of rows and early stopping.
    source_epochs (default: set by the model and rows)
        The passes over a source.
    target_epochs (default: set by the model and rows)
        The passes over a target.
    learning_rate (default: set by the model)
        The step size of Adam.
    check_max_length (default: 100)
        A training reads this many words (LSTM) or tokens of each row.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    out (default: none)
        Write the best model to this new or empty folder.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def controls(
    data: Any = ...,
    *,
    encoder: Any = ...,
    preset: Literal["default", "published"] = ...,
    controls: Literal["word_labels", "example_labels", "word_vectors", "example_noise", "embedding", "untrained"]
    | Sequence[Literal["word_labels", "example_labels", "word_vectors", "example_noise", "embedding", "untrained"]]
    | Literal["all", "none"] = ...,
    control_task: Literal["word_labels", "example_labels"] | None = ...,
    control_function: Literal["word_vectors", "example_noise", "embedding", "untrained"] | None = ...,
    batch_size: int = ...,
    early_stopping: bool = ...,
    description_length: bool = ...,
    kinds: Literal["linear", "low_rank", "mlp"]
    | Sequence[Literal["linear", "low_rank", "mlp"]]
    | Literal["all", "none"] = ...,
    ranks: int | str | Sequence[int] = ...,
    depths: int | str | Sequence[int] = ...,
    widths: int | str | Sequence[int] = ...,
    dropouts: float | str | Sequence[float] = ...,
    weight_decays: float | str | Sequence[float] = ...,
    learning_rates: float | str | Sequence[float] = ...,
    steps: int | str | Sequence[int] = ...,
    train_sizes: int | str | Sequence[int] = ...,
    seeds: int | str | Sequence[int] = ...,
    sample: int | None = ...,
    layer: int | str | Sequence[int | str] = ...,
    site: Literal["residual", "mlp", "heads"] = ...,
    pooling: Literal["mean", "cls", "max", "last"]
    | Sequence[Literal["mean", "cls", "max", "last"]]
    | Literal["all", "none"] = ...,
    max_length: int | None = ...,
    prefix: str | None = ...,
    word_counts: str | None = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Does the encoder know this, or did the probe learn it?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    encoder (default: sentence-transformers/all-MiniLM-L6-v2)
        Each is a Hugging Face name, perhaps with @revision, or a folder, untrained:MODEL (random weights),
        sif:SOURCE or mean:SOURCE (averages of word vectors, from a file or a model's input embeddings),
        infersent:FOLDER or vectors:NAME (imported). Outside the dashboard it can be python:module:function.

    Advanced:

    preset (default: default)
        The default standardises the vectors, and starts each probe from the label frequencies. The published method
        takes raw vectors, a plain random start, controls drawn for each example, and a grid of 1,260 probes.
    controls (default: word_labels, example_labels, word_vectors, example_noise)
        These controls are trained, except for those that mean nothing for a task. The untrained encoder doubles the
        time for encoding, and so does the embedding layer if the texts are cached without it.
    control_task (default: word_labels for words, else example_labels)
        Selectivity is the gap in accuracy to this control.
    control_function (default: word_vectors for words, else example_noise)
        Information gain is the gap in loss to this control.
    batch_size (default: 64)
        Each step trains on this many rows.
    early_stopping (default: on)
        Each probe and control keeps its lowest dev loss among steps 16, 32, … and its last.
    description_length (default: on)
        Also compute each layer's online code.
    kinds (default: linear, mlp)
        The grid has these kinds of probe.
    ranks (default: 2, 4)
        The low-rank probes have these ranks. Separate values with commas; 0..9 is a range.
    depths (default: 1)
        The MLPs have these numbers of hidden layers. Separate values with commas; 0..9 is a range.
    widths (default: 16, 64)
        The MLPs' hidden layers have these numbers of units. Separate values with commas; 0..9 is a range.
    dropouts (default: 0)
        Training drops these shares of the inputs and hidden units. Separate values with commas; 0..9 is a range.
    weight_decays (default: 0.01, 0.1)
        The weights get these L2 penalties. Separate values with commas; 0..9 is a range.
    learning_rates (default: 0.001, 0.01)
        Adam takes steps of these sizes. Separate values with commas; 0..9 is a range.
    steps (default: 1024)
        Several numbers of steps are checkpoints of one training, so they cost little. Separate values with commas;
        0..9 is a range.
    train_sizes (default: all)
        The probes train on these numbers of rows, or on all. Separate values with commas; 0..9 is a range.
    seeds (default: 0)
        These seed a probe's first weights, batches and dropout. Separate values with commas; 0..9 is a range.
    sample (default: the whole grid)
        Train only this many probes, drawn from the grid.
    layer (default: last)
        The layers to read: numbers, last or all. Layer 0 is the embeddings.
    site (default: residual)
        Read a transformer's residual stream, its feed-forward neurons, or each attention head's output before the
        projection. Density picks heads whole.
    pooling (default: the model's own)
        How the tokens' vectors become one. Several are compared.
    max_length (default: the model's own)
        Longer texts are cut at the end.
    prefix (default: the model's own)
        This is put before every text exactly as typed. A single space means no prefix.
    word_counts (default: counted in the training texts)
        The path of a file with lines such as `the 53097401`. Only sif: encoders use it.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def ablate(
    data: Any = ...,
    *,
    model: Any = ...,
    concept: Any = ...,
    metric: Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "r2", "spearman"] | None = ...,
    class_weights: Literal["auto", "balanced", "none"] = ...,
    methods: Literal["erase", "units"] | Sequence[Literal["erase", "units"]] | Literal["all", "none"] = ...,
    layer: int | str | Sequence[int | str] = ...,
    site: Literal["residual", "mlp", "heads"] = ...,
    units: int | None = ...,
    scrub: bool = ...,
    max_length: int = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    out: str | Path | None = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Does the model use what a probe can read?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    model (default: sentence-transformers/all-MiniLM-L6-v2)
        A classifier for the task, or an encoder, which gets a probe on its last layer. Give a Hugging Face name or
        a folder.
    concept (default: the task's own label)
        Remove the label of this task, such as tense or length.

    Advanced:

    metric (default: accuracy, or balanced accuracy if skewed)
        Dev chooses by this, and the figures show it. A task is skewed if a third of its classes have a quarter of
        the commonest one's rows or fewer. Several labels a row count as skewed, and scores get R².
    class_weights (default: auto)
        Balanced weights give every class the same weight in a probe's loss. Auto uses them for every metric but
        accuracy.
    methods (default: erase, units)
        Erase the concept from a layer's states with LEACE, or replace the layer's top units by their means.
    layer (default: all)
        Remove the concept at these layers. Layer 0 is the embeddings.
    site (default: mlp)
        The units that are replaced are of this kind.
    units (default: 2% of the layer's, and at least one)
        So many are replaced in a layer.
    scrub (default: off)
        Erase at every later layer too, so that the model cannot rebuild the concept. It takes longer.
    max_length (default: 128)
        Longer texts are cut at the end.
    max_rows (default: 3,000, 500 and 2,000)
        Cap each split, keeping its class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    out (default: none)
        Write the eraser to this new or empty folder.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def flow(
    data: Any = ...,
    *,
    teacher: Any = ...,
    student: Any = ...,
    sentence: str | None = ...,
    sentence_b: str | None = ...,
    weights: Literal["uniform", "cost_attention"] = ...,
    normalisation: Literal["sum", "softmax"] = ...,
    tau: float = ...,
    updates: int = ...,
    teacher_weights: float | str | Sequence[float] | None = ...,
    student_weights: float | str | Sequence[float] | None = ...,
    hidden_distance: Literal["cka", "ridge", "mse"] = ...,
    attention_distance: Literal["matched", "mean", "mse"] = ...,
    special_tokens: bool = ...,
    max_length: int = ...,
    preset: Literal["default", "published"] = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Which layers of two models correspond?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    teacher (default: sentence-transformers/all-MiniLM-L12-v2)
        The first model, usually the deeper. Give a Hugging Face name or a folder.
    student (default: sentence-transformers/all-MiniLM-L6-v2)
        The second model. Give a Hugging Face name or a folder.
    sentence (default: none)
        Also measure this one text, with what was fitted on the first task.
    sentence_b (default: none)
        This makes the typed text a pair.

    Advanced:

    weights (default: uniform)
        Uniform weights are 1/M and 1/N. Cost attention gives more to the layers that are cheap to move.
    normalisation (default: sum)
        Cost attention scales its raw weights in this way. A softmax can put everything on one layer.
    tau (default: 1)
        The temperature of cost attention's softmax.
    updates (default: 10)
        Cost attention renews the weights this many times.
    teacher_weights (default: equal)
        Give one weight for each teacher layer.
    student_weights (default: equal)
        Give one weight for each student layer.
    hidden_distance (default: cka)
        cka is 1 − linear CKA of standardised states. ridge is the share of the teacher layer's variance that a
        ridge map from the student layer leaves unexplained. mse is that map's squared error in the teacher's units.
    attention_distance (default: matched)
        matched is 1 − the correlation of raw scores, with heads paired by likeness. mean is the same for the mean
        of the heads. mse is the squared error of raw scores, head by head in order.
    special_tokens (default: off)
        Also compare tokens such as [CLS] and [SEP]. Their extreme values can drown the words.
    max_length (default: 128)
        Each model reads this many tokens of a text.
    preset (default: default)
        The published method takes squared errors in raw units, special tokens included, as in BERT-EMD.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def distil(
    data: Any = ...,
    *,
    teacher: Any = ...,
    speed_up: float | str | Sequence[float] = ...,
    minutes: float | None = ...,
    unlabelled: Any = ...,
    variations: int | None = ...,
    student: Any = ...,
    student_layers: int | str | Sequence[int] = ...,
    student_width: int | None = ...,
    student_feed_forward: int | None = ...,
    keep: Literal["first", "spread"] = ...,
    methods: Literal["emd", "emd_softmax", "emd_fixed", "skip", "last", "predictions", "no_teacher"]
    | Sequence[Literal["emd", "emd_softmax", "emd_fixed", "skip", "last", "predictions", "no_teacher"]]
    | Literal["all", "none"] = ...,
    baselines: bool = ...,
    pretrained: Any = ...,
    recipe: Literal["scaled", "raw", "published"] = ...,
    epochs: int = ...,
    learning_rate: float | None = ...,
    batch_size: int = ...,
    layer_weight: float = ...,
    beta: float = ...,
    temperature: float = ...,
    tau: float = ...,
    fit_maps: bool = ...,
    seeds: int = ...,
    fine_tune_teacher: bool = ...,
    teacher_epochs: int = ...,
    teacher_label: Any = ...,
    measure: Literal["accuracy", "f1", "matthews", "pearson", "spearman"] | None = ...,
    max_length: int = ...,
    mixed_precision: bool = ...,
    preset: Literal["default", "published"] = ...,
    max_rows: int | None = ...,
    seed: int = ...,
    out: str | Path | None = ...,
    text: str | None = ...,
    text_b: str | None = ...,
    label: str | None = ...,
    split_column: str | None = ...,
    bins: int | None = ...,
    label_type: Literal["classes", "scores", "multilabel"] | None = ...,
    ignore_labels: str | None = ...,
    separator: str | None = ...,
    quoting: Literal["csv", "backslash", "none"] | None = ...,
    header: bool | None = ...,
    skip_lines: int | None = ...,
    encoding: str | None = ...,
    sheet: str | None = ...,
    split_seed: int | None = ...,
    span: str | None = ...,
    second_axis: Literal["pair", "layers"] | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Can I have a smaller model?

    data
        A file, a folder of split files, or the name of a stored, starter or catalogue task. Or the same in memory,
        such as a DataFrame.
    teacher (default: sentence-transformers/all-MiniLM-L12-v2)
        A fine-tuned classifier, or an encoder that is fine-tuned first. Give a Hugging Face name or a folder.
    speed_up (default: about 10)
        The student is the largest that runs this many times as fast as the teacher on this machine's processor.
        Several numbers make several students, and show how quality trades against speed.
    minutes (default: a fixed amount of text)
        The student is taught on as much text as fits into about this time, baselines included. Fine-tuning a
        teacher, and further methods and seeds, come on top.
    unlabelled (default: none)
        Files with more texts like the task's, for the teacher to teach on: any table, or a text on each line.

    Advanced:

    variations (default: what the minutes allow, or else 20 a row and at most 20,000)
        The teacher also teaches on this many variations of the training rows and of any unlabelled text.
    student (default: cut from the teacher)
        A pretrained model to start from. Give a Hugging Face name or a folder.
    student_layers (default: picked for you)
        Cut the student to this many layers. Several numbers make several students.
    student_width (default: picked for you)
        The width of a student that is cut from the teacher. It keeps whole heads, so this also sets their number.
    student_feed_forward (default: picked for you)
        Each layer of a student that is cut from the teacher keeps this many neurons.
    keep (default: first)
        A cut in depth alone keeps the first layers, or some from all over.
    methods (default: emd)
        A student is trained by each. The first is compared with the others, and is the one that is saved.
    baselines (default: on)
        Also train each student without a teacher and a pretrained model on the labels, and quantise the teacher.
    pretrained (default: sentence-transformers/all-MiniLM-L6-v2)
        The first layers of this model make the pretrained baseline. Give a Hugging Face name or a folder.
    recipe (default: scaled)
        The scaled recipe divides each layer loss by its target's variance. The raw one compares states and
        attention scores as they are. The published one is raw, with the schedule and the teacher's step size of
        BERT-EMD.
    epochs (default: 3)
        A student passes this many times over its text.
    learning_rate (default: by the model's width)
        The peak step size of AdamW.
    batch_size (default: 32)
        Each step trains on this many rows.
    layer_weight (default: 25)
        The weight of the scaled layer losses beside the predictions.
    beta (default: 0.005)
        The weight of the raw layer losses beside the predictions.
    temperature (default: 1)
        This softens both models' predictions.
    tau (default: 1)
        The temperature of cost attention's softmax.
    fit_maps (default: on)
        Start the maps to the teacher's width from a ridge fit, and not at random.
    seeds (default: 1)
        Train each student with this many seeds.
    fine_tune_teacher (default: off)
        Do so even if it is a classifier. A plain encoder is always fine-tuned.
    teacher_epochs (default: 3)
        The teacher's fine-tuning makes this many passes over the rows.
    teacher_label (default: matched for you)
        Pair a label of the task with one of the teacher, as in 1=POSITIVE.
    measure (default: accuracy, or Pearson for scores)
        Dev chooses by this measure, and the finding quotes it.
    max_length (default: 128)
        Each model reads this many tokens of a row.
    mixed_precision (default: off)
        Train in bfloat16 where the GPU or processor has it built in, which is about twice as quick. Scores and
        speeds are always measured in float32.
    preset (default: default)
        The published method takes the raw losses, softmax, step sizes, schedule and random maps of BERT-EMD.
    max_rows (default: all rows)
        Use a random sample of each split, with the same class balance.
    seed (default: 0)
        The seed of every random choice in the run.
    out (default: none)
        Write the student to this new or empty folder.
    text (default: none)
        Take the texts from this column, given by header or by number from 0.
    text_b (default: none)
        Take the second text of each pair from this column.
    label (default: none)
        Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. For CoNLL-U, give
        upos, xpos, deprel or a feature.
    split_column (default: none)
        This column says train, dev or test. Give none to use none.
    bins (default: none)
        Turn scores into this many classes of about equal size.
    label_type (default: none)
        Read the labels as one class a row, as scores, or as several labels a row.
    ignore_labels (default: none)
        Leave out the rows with these labels, separated by commas.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe, space (label first) or any one character.
    quoting (default: none)
        Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).
    header (default: none)
        Say whether the first row names the columns.
    skip_lines (default: none)
        Skip this many lines at the top of each table.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    sheet (default: none)
        Read the sheet of this name from an Excel workbook.
    split_seed (default: none)
        Seed the splits that are made. The default seed is 0.
    span (default: none)
        These two columns, as in start,end, mark the characters that are labelled. Give none to use none.
    second_axis (default: none)
        Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """

def stories(
    data: Any = ...,
    *,
    model: Any = ...,
    second_signal: bool = ...,
    baselines: Literal["bleu", "perplexity", "vectors", "distinct"]
    | Sequence[Literal["bleu", "perplexity", "vectors", "distinct"]]
    | Literal["all", "none"] = ...,
    language_model: Any = ...,
    baseline_encoder: Any = ...,
    explain: int = ...,
    corpus: Any = ...,
    encoder: Any = ...,
    preset: Literal["default", "published"] = ...,
    steps: int | None = ...,
    minutes: float | None = ...,
    max_examples: int | None = ...,
    negatives: Literal["hard", "published"] = ...,
    techniques: Literal["repetition", "substitution", "reordering", "negation"]
    | Sequence[Literal["repetition", "substitution", "reordering", "negation"]]
    | Literal["all", "none"] = ...,
    reconstruction: float = ...,
    locating: float = ...,
    ranking: float = ...,
    sentence_scores: bool = ...,
    placeholders: bool = ...,
    antonyms: Any = ...,
    batch_size: int = ...,
    learning_rate: float = ...,
    dropout: bool = ...,
    frozen_layers: int = ...,
    mixed_precision: bool = ...,
    window: int = ...,
    scoring_window: int | None = ...,
    max_stories: int | None = ...,
    typed: str | None = ...,
    ablation_steps: int | None = ...,
    seed: int = ...,
    out: str | Path | None = ...,
    story: str | None = ...,
    context: str | None = ...,
    reference: str | None = ...,
    generator: str | None = ...,
    rating: str | None = ...,
    metrics: str | None = ...,
    separator: str | None = ...,
    encoding: str | None = ...,
    scheduler: str | None = ...,
    again: bool = ...,
    device: str | None = ...,
    name: str | None = ...,
    progress: bool = ...,
) -> Result:
    """Do my generated stories make sense?

    data
        Score these stories: JSON Lines, a table, plain text or UNION's ||| layout; or starter_stories. Or the same
        in memory, such as a DataFrame.

    Advanced:

    model (default: none)
        The folder of a scorer that is trained already.
    second_signal (default: off)
        Also give union_perplexity, whose weights are fitted on held-out stories.
    baselines (default: none beside a scorer, else all but distinct)
        These metrics need no training. vectors stands for MoverScore, DisScore and RUBER-BERT, and distinct counts
        repeated phrases. bleu and vectors need a column `reference`. The page starts with all of them.
    language_model (default: openai-community/gpt2)
        This model measures perplexity.
    baseline_encoder (default: sentence-transformers/all-MiniLM-L6-v2)
        This model gives the vectors for the baselines.
    explain (default: 12)
        Go through this many of each set's worst stories, sentence by sentence.
    corpus (default: none)
        Train a scorer on these stories that people wrote: JSON Lines, a table, plain text or UNION's ||| layout; or
        rocstories, writingprompts or starter_corpus.
    encoder (default: cross-encoder/nli-deberta-v3-base)
        The scorer starts from this model. Give a Hugging Face name or a folder. If you name none, the default
        preset brings the settings that were chosen for this one.
    preset (default: default)
        The published method takes the paper's negatives, losses, batch size and learning rate.
    steps (default: set by the stories)
        Train for this many steps.
    minutes (default: no limit)
        Train for this long, or until any steps that you set are done.
    max_examples (default: three epochs)
        Without steps or minutes, training ends after three epochs or after this many stories and spoiled copies. If
        you name no encoder, it is 6,400.
    negatives (default: hard)
        The hard ones add variants that imitate generators' errors to those of the paper.
    techniques (default: repetition, substitution, reordering, negation)
        Copies of the stories are spoiled in these ways.
    reconstruction (default: 0.1)
        The weight of the reconstruction loss.
    locating (default: 1)
        The weight of the loss for telling which sentences were spoiled.
    ranking (default: 0)
        The weight of the loss for scoring a story above its own spoiled copy. If you name no encoder, it is 1.
    sentence_scores (default: off)
        Average the story's logit with the locating head's mean logit, unless the locating weight is 0. If you name
        no encoder, it is on.
    placeholders (default: on)
        Replace first names by [MALE], [FEMALE] and [NEUTRAL].
    antonyms (default: a short built-in list)
        A file of ConceptNet's assertions, or of lines such as `hot|||/r/Antonym|||cold`.
    batch_size (default: 16)
        Half of a batch are human stories, and half their spoiled copies.
    learning_rate (default: 0.0001)
        The peak step size of AdamW. If you name no encoder, it is 6e-05.
    dropout (default: off)
        Use the encoder's dropout in training.
    frozen_layers (default: 0)
        Leave this many of the lowest layers as they are, for speed. If you name no encoder, it is 6.
    mixed_precision (default: off)
        Train in bfloat16 where the GPU or processor has it built in. If you name no encoder, it is on.
    window (default: 128)
        Training cuts longer stories into windows of this many tokens.
    scoring_window (default: as in training)
        The scorer is saved to read this many tokens at once, or as many as its encoder can. If you name no encoder,
        it is 512.
    max_stories (default: all)
        Train on a random sample of this size.
    typed (default: none)
        Score this story of two sentences or more.
    ablation_steps (default: no ablations)
        Also train without each technique and each extra loss, for this many steps each.
    seed (default: 0)
        The seed of every random choice in the run.
    out (default: none)
        Write the scorer to this new or empty folder.
    story (default: none)
        Take the stories from this column, by header or by number from 0.
    context (default: none)
        This column holds the prompt. Without one, the first sentence is it.
    reference (default: none)
        This column holds what a person wrote for the same context.
    generator (default: none)
        This column names what wrote the story.
    rating (default: none)
        This column holds people's rating or ratings. Higher is better.
    metrics (default: none)
        These columns, joined by commas, hold other metrics' scores; or none. By default they are all other columns
        of numbers, apart from ids and a generator's settings such as temperature.
    separator (default: none)
        Cut lines at a tab, comma, semicolon, pipe or any one character.
    encoding (default: none)
        Read the file in this encoding, such as cp1251 or shift_jis.
    scheduler (default: none)
        Compute on the Dask cluster at this address.
    again (default: off)
        Compute anew what earlier runs have finished.
    device (default: a GPU if there is one)
        Run the models on cpu, mps, cuda or a numbered GPU such as cuda:1.
    name (default: none)
        Tables and figures call the data by this name.
    progress (default: on)
        Show a progress bar once the work has taken a second.
    """
