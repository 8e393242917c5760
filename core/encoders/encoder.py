"""From the name that a user types to everything that decides the vectors."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from core.access import may_name, require_own_machine
from core.encoders import files
from core.encoders.description import (
    asks_for_end_token,
    describe,
    is_static,
    modules_of,
    optional_json,
    prefix_of,
)
from core.encoders.sites import SITES, Site, require_known
from core.errors import InputError, explain
from core.storage import fingerprint
from core.warnings import warn

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
POOLINGS = ("mean", "cls", "max", "last")
Family = Literal["model", "untrained", "sif", "mean", "vectors", "own", "static", "infersent", "python"]
_PREFIXED: tuple[Family, ...] = ("untrained", "sif", "mean", "vectors", "infersent", "python")
_STATIC_MAX_LENGTH = 512
_WORD_FILE_ENDINGS = (".txt", ".vec", ".gz", ".zip", ".bin")
Layers = str | int | Sequence[str | int]


class Encoder(BaseModel):
    """One way to turn texts into vectors, pinned. Build it with `resolve_encoder`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    """What tables call it."""
    family: Family = "model"
    source: str = ""
    revision: str | None = None
    layers: tuple[int, ...] = (0,)
    """0 is the embedding output, and the only layer of word vectors and imported vectors."""
    pooling: str = "mean"
    own_output: bool = False
    """Finish as the sentence-transformers model does: its dense heads, then unit length."""
    max_length: int | None = None
    prefix: str = ""
    word_counts: str | None = None
    word_counts_revision: str | None = None
    problem: str | None = None
    """Why the encoder could not be pinned. Its cells fail with this while the other encoders run."""
    site: Site = "residual"
    end_token: bool = False
    """The tokenizer's settings ask for one. What format 1 pinned goes on without it, as its probes were fitted."""

    def at_layer(self, layer: int) -> "Encoder":
        return self.model_copy(update={"layers": (layer,)})

    def untrained(self) -> "Encoder":
        return self.model_copy(update={"family": "untrained", "name": f"untrained:{self.name}"})


# Not validated, since building the first validator would take a tenth of the time of --help.
OWN_VECTORS = Encoder.model_construct(name="own vectors", family="own")


def split_name(name: str) -> tuple[Family, str]:
    head, colon, rest = name.strip().partition(":")
    if colon and head in _PREFIXED:
        return head, rest.strip()
    return "model", name.strip()


def resolve_encoder(
    name: str = DEFAULT_ENCODER,
    *,
    layers: Layers = "last",
    pooling: str | None = None,
    max_length: int | None = None,
    prefix: str | None = None,
    word_counts: str | Path | None = None,
    site: Site = "residual",
) -> Encoder:
    """Pin an encoder.

    `name` is a Hugging Face name, perhaps with `@revision`, or a folder, `untrained:MODEL`, `sif:SOURCE` or
    `mean:SOURCE` (a word-vector file or a model), `infersent:FOLDER` or `vectors:NAME`. `layers` takes numbers,
    "last" and "all". `site` is "residual", "mlp" or "heads". Options left out are the model's own.
    """
    if pooling not in (None, *POOLINGS):
        raise InputError(f"There is no pooling '{pooling}'. Choose from {', '.join(POOLINGS)}.")
    if site not in SITES:
        raise InputError(f"There is no site '{site}'. Choose from {', '.join(SITES)}.")
    family, source = split_name(name)
    if not source:
        raise InputError(f"The encoder name '{name}' is incomplete. Give a name such as {DEFAULT_ENCODER}.")
    if family == "vectors":
        from core.encoders import imported  # late, since it needs pandas

        revision, last = imported.revision(source), imported.layers(source) - 1
        picked = _pick_layers(layers, last, name) if last else (0,)
        return Encoder(name=name, family=family, source=source, revision=revision, layers=picked)
    if family == "python":
        raise needs_its_code(name)
    source, asked = files.split_revision(source)
    source = files.canonical(source)
    if family in ("sif", "mean"):
        return _word_encoder(name, family, source, asked, word_counts if family == "sif" else None)
    if family == "infersent":
        return Encoder(name=name, family=family, source=source, revision=infersent_files(source)[2], pooling="max")
    folder, revision = files.locate(source, asked)
    if family == "model" and is_static(folder):
        return _static_encoder(name, source, revision, folder, max_length, prefix)
    model = describe(folder, source)
    if model.has_own_code:
        raise InputError(
            f"{name} needs code of its own (auto_map in its config.json), which is never run. Load it yourself "
            "and pass it from Python, or import its vectors. If transformers' own class is right for it, remove "
            "auto_map from a copy."
        )
    if is_inside := site != "residual":
        require_known(model.architecture, name)
    if pooling is None and model.own_unsupported and not is_inside:
        raise InputError(
            f"{name} {model.own_unsupported}, so its own output cannot be reproduced here. "
            f"Name a pooling ({', '.join(POOLINGS)}), pass the SentenceTransformer from Python, or import its vectors."
        )
    limit = model.position_limit
    if max_length is not None and (max_length < 4 or (limit and max_length > limit)):
        raise InputError(f"{name} cannot read {max_length} tokens. Give a length from 4 to {limit or 'any size'}.")
    return Encoder(
        name=name,
        family=family,
        source=source,
        revision=revision,
        layers=_pick_layers(layers, model.layers, name, first=int(is_inside)),
        pooling=pooling or (model.own_pooling if model.own_pooling in POOLINGS else None) or "mean",
        site=site,
        own_output=pooling is None and not is_inside and (model.own_normalises or bool(model.own_heads)),
        max_length=max_length or model.max_length,
        prefix=model.prefix if prefix is None else prefix,
        end_token=asks_for_end_token(files.tokenizer_folder(folder)),
    )


def resolve_encoders(
    names: Sequence[str],
    *,
    layers: Layers = "last",
    poolings: Sequence[str] = (),
    max_length: int | None = None,
    prefix: str | None = None,
    word_counts: str | Path | None = None,
    site: Site = "residual",
) -> tuple[Encoder, ...]:
    """Pin each name with each pooling. One that fails carries its `problem` and does not stop the others."""
    encoders = []
    for name in dict.fromkeys(each for given in names for each in with_checkpoints(given)):
        pooled = split_name(name)[0] in ("model", "untrained")
        choices: list[str | None] = [*dict.fromkeys(poolings)] if pooled and poolings else [None]
        for pooling in choices:
            label = f"{name} ({pooling})" if len(choices) > 1 else name
            try:
                encoder = resolve_encoder(
                    name,
                    layers=layers,
                    pooling=pooling,
                    max_length=max_length,
                    prefix=prefix,
                    word_counts=word_counts,
                    site=site,
                )
                if encoder.family == "static" and (pooling or site != "residual"):
                    warn(f"{name} is a static model, which has only the mean of its tokens' vectors.")
                    encoders.append(encoder)
                    break
                encoders.append(encoder.model_copy(update={"name": label}))
            except Exception as error:
                encoders.append(Encoder(name=label, problem=explain(error)))
    return tuple(encoders)


def with_checkpoints(name: str) -> list[str]:
    """The name, or the checkpoints that it stands for."""
    family, source = split_name(name)
    found = files.checkpoints_in(source) if family in ("model", "untrained") else []
    return [f"{family}:" * (family != "model") + each for each in found] or [name]


def needs_its_code(name: str) -> InputError:
    return InputError(
        f"{name} is code of your own, which a dashboard or a stored run never imports. Give it as the encoder "
        "of density, compare, controls or transfer, on the command line or in Python, with these tasks and rows."
    )


def infersent_files(source: str, expected: str | None = None) -> tuple[Path, Path, str]:
    """The state dict, the word vectors, and a hash of both."""
    require_own_machine(folder := Path(source))
    inside = sorted(folder.iterdir()) if folder.is_dir() else []
    states = [each for each in inside if re.search(r"infersent[12].*\.(pkl|pt|pth)$", each.name.lower())]
    words = [each for each in inside if each.name.endswith(_WORD_FILE_ENDINGS)]
    if len(states) != 1 or len(words) != 1:
        raise InputError(
            f"{source} is not a folder with one version of InferSent. Put just two files into it, or links to them: "
            "infersent1.pkl and glove.840B.300d.txt, or infersent2.pkl and crawl-300d-2M.vec."
        )
    revision = fingerprint([states[0].name, *map(files.content_revision, (*states, *words))])
    if expected not in (None, revision):
        raise InputError(f"{source} has changed since this run was set up. Restore it, or start a new run.")
    return states[0], words[0], revision


def _static_encoder(
    name: str, source: str, revision: str, folder: Path, max_length: int | None, prefix: str | None
) -> Encoder:
    if others := [kind for kind, _ in modules_of(folder) if kind not in ("StaticEmbedding", "Normalize")]:
        raise InputError(
            f"{name} is a static model with a {others[0]} stage. Pass its SentenceTransformer from Python."
        )
    if optional_json(folder / "config_sentence_transformers.json").get("truncate_dim"):
        raise InputError(f"{name} cuts its vectors (truncate_dim). Pass its SentenceTransformer from Python.")
    config = optional_json(folder / "config.json")
    return Encoder(
        name=name,
        family="static",
        source=source,
        revision=revision,
        max_length=max_length or config.get("max_length", _STATIC_MAX_LENGTH if config else None),
        prefix=prefix_of(folder, source) if prefix is None else prefix,
    )


def _word_encoder(
    name: str, family: Family, source: str, revision: str | None, word_counts: str | Path | None
) -> Encoder:
    counts = files.canonical(str(word_counts)) if word_counts else None
    for path in filter(None, [counts, source if source.endswith(_WORD_FILE_ENDINGS) else None]):
        require_own_machine(path)
    if counts and not Path(counts).is_file():
        raise InputError(f"There is no file {counts} with word counts. Check the path.")
    if source.endswith(_WORD_FILE_ENDINGS) and not Path(source).exists():
        raise InputError(f"There is no file {source} with word vectors. Check the path.")
    is_file = may_name(source) and Path(source).is_file()
    if not is_file and is_static(files.locate(source, revision)[0]):
        raise InputError(f"{source} is a static model, and so a mean of word vectors already. Leave out {family}:.")
    return Encoder(
        name=name,
        family=family,
        source=source,
        revision=files.content_revision(Path(source)) if is_file else files.locate(source, revision)[1],
        word_counts=counts,
        word_counts_revision=files.content_revision(Path(counts)) if counts else None,
    )


def _pick_layers(layers: Layers, last: int, name: str, first: int = 0) -> tuple[int, ...]:
    picked: set[int] = set()
    for item in [layers] if isinstance(layers, str | int) else layers:
        for word in str(item).replace(",", " ").split():
            if word == "all":
                picked.update(range(first, last + 1))
            elif word in ("last", "-1"):
                picked.add(last)
            elif word.isdecimal() and first <= int(word) <= last:
                picked.add(int(word))
            else:
                raise InputError(
                    f"{name} has no layer '{word}'. Choose from {first or '0 (the embeddings)'} to {last}, "
                    "'last' or 'all'."
                )
    return tuple(sorted(picked)) or (last,)
