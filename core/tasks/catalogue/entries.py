"""The entries of the catalogue. A revision is a commit wherever one is known, so that a name keeps its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_HUB = "https://huggingface.co/datasets/"
_GLUE, _GLUE_COMMIT = "nyu-mll/glue", "bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c"
_SST5_COMMIT = "e51bdcd8cd3a30da231967c1a249ba59361279a3"
_XPROBE_COMMIT = "b17e3c22ea657eb7f5b27e468cc72fcc4f4176f6"
_UD_RELEASE = "2.16"
_SICK_ZIP = "https://zenodo.org/record/2787612/files/SICK.zip"

_SENTENCES, _PAIRS, _PROBING, _WORDS = "Sentences", "Sentence pairs", "Probing", "Words"
_UNSTATED = "None stated"
_SST_CREDIT = "Stanford Sentiment Treebank (Socher et al. 2013), labelled by crowd workers"
_DEV_FROM_TRAIN = "Official test; dev is cut from train."
_GLUE_SPLITS = "GLUE's test labels are secret, so test is GLUE's dev, and dev is cut from train."
_SENTIMENTS = ("very negative", "negative", "neutral", "positive", "very positive")


@dataclass(frozen=True)
class HubFile:
    """A file of a data set on the Hugging Face Hub."""

    repo: str
    path: str
    revision: str = "main"


@dataclass(frozen=True)
class Part:
    """Where one split is published."""

    file: HubFile | str
    """A plain address where it is not on the Hub."""
    columns: tuple[str, ...] = ()
    """The text or texts, then the label. Numbers, from 0, in a file without a header. A treebank has none."""
    member: str | None = None
    """The table inside a zip archive."""
    where: tuple[str, str] | None = None
    """A column and its value, where one table holds every split."""


@dataclass(frozen=True)
class CatalogueEntry:
    """A standard task: what it is, who made it, and where its splits are published."""

    title: str
    group: str
    summary: str
    credit: str
    """Who made the data, and who labelled it."""
    licence: str
    source: str
    """The page of the files that are downloaded."""
    parts: Mapping[str, Part]
    """By split. Without a dev part, dev is cut from train."""
    splits: str
    """How the downloaded splits relate to the official ones."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Published label -> class name, in the order of the published codes. Empty for scores and treebanks."""
    drop_repeats: bool = False
    """Keep each text once. Off for benchmarks, whose official splits are kept as they are."""
    local_treebanks: tuple[Mapping[str, tuple[str, ...]], ...] = ()
    """For a treebank: sets of files under ENCODERSCOPE_DATA/ud, by split. The first complete set is read."""

    @property
    def is_treebank(self) -> bool:
        return bool(self.local_treebanks)


def _as_published(*labels: str) -> dict[str, str]:
    """Return labels that keep their published names, with underscores for spaces."""
    return {label: label.replace(" ", "_") for label in labels}


def _parquet(repo: str, stem: str, texts: tuple[str, ...]) -> Part:
    revision = _GLUE_COMMIT if repo == _GLUE else "main"
    return Part(HubFile(repo, f"{stem}-00000-of-00001.parquet", revision), (*texts, "label"))


def _glue(folder: str, *texts: str, validation: str = "validation") -> dict[str, Part]:
    """Return a GLUE task's parts. Its test labels are secret, so its validation set serves as test."""
    return {
        "train": _parquet(_GLUE, f"{folder}/train", texts),
        "test": _parquet(_GLUE, f"{folder}/{validation}", texts),
    }


def _three_parquets(repo: str, folder: str, *texts: str) -> dict[str, Part]:
    files = {"train": "train", "dev": "validation", "test": "test"}
    return {split: _parquet(repo, f"{folder}/{file}", texts) for split, file in files.items()}


def _setfit(name: str, label: str, splits: tuple[str, ...], revision: str = "main") -> dict[str, Part]:
    return {split: Part(HubFile(f"SetFit/{name}", f"{split}.jsonl", revision), ("text", label)) for split in splits}


def _xprobe(title: str, summary: str, folder: str, labels: dict[str, str]) -> CatalogueEntry:
    """Return the entry of one of X-Probe's English probing tasks."""
    files = f"https://raw.githubusercontent.com/ltgoslo/xprobe/{_XPROBE_COMMIT}/en/{folder}"
    return CatalogueEntry(
        title,
        _PROBING,
        summary,
        credit="X-Probe (Ravishankar, Øvrelid and Velldal 2019), labelled automatically after SentEval's recipe",
        licence="None stated; the text is Wikipedia's, CC BY-SA",
        source="https://github.com/ltgoslo/xprobe",
        parts={"train": Part(f"{files}/va.txt", ("0", "1")), "test": Part(f"{files}/te.txt", ("0", "1"))},
        splits="Train and dev are cut from X-Probe's validation part, and repeats are dropped, "
        "so scores are not comparable with published ones.",
        labels=labels,
        drop_repeats=True,
    )


def _treebank(
    repo: str, stem: str, credit: str, licence: str, *stand_ins: dict[str, tuple[str, ...]]
) -> CatalogueEntry:
    names = {split: f"{stem}-ud-{split}" for split in ("train", "dev", "test")}
    files = f"https://raw.githubusercontent.com/UniversalDependencies/UD_{repo}/r{_UD_RELEASE}"
    return CatalogueEntry(
        f"UD {repo.partition('-')[0]}",
        _WORDS,
        "The part of speech of each word.",
        credit=credit,
        licence=licence,
        source=f"https://github.com/UniversalDependencies/UD_{repo}",
        parts={split: Part(f"{files}/{name}.conllu") for split, name in names.items()},
        splits=f"Official splits of release {_UD_RELEASE}.",
        local_treebanks=({split: (name,) for split, name in names.items()}, *stand_ins),
    )


CATALOGUE: dict[str, CatalogueEntry] = {
    "sst2": CatalogueEntry(
        "SST-2",
        _SENTENCES,
        "Is a sentence of a film review positive or negative?",
        credit=_SST_CREDIT,
        licence=_UNSTATED,
        source=_HUB + "SetFit/sst2",
        parts=_setfit("sst2", "label_text", ("train", "dev", "test")),
        splits="Official splits, whole sentences only.",
        labels=_as_published("negative", "positive"),
    ),
    "sst2_phrases": CatalogueEntry(
        "SST-2 phrases",
        _SENTENCES,
        "SST-2 as GLUE has it: trained on phrases, tested on sentences.",
        credit=_SST_CREDIT,
        licence=_UNSTATED,
        source=_HUB + _GLUE,
        parts=_three_parquets(_GLUE, "sst2", "sentence") | _setfit("sst2", "label_text", ("test",)),
        splits="GLUE's train and dev; test is the labelled official test, from SetFit/sst2.",
        labels=_as_published("negative", "positive"),
    ),
    "sst5": CatalogueEntry(
        "SST-5",
        _SENTENCES,
        "The sentiment of a film review's sentence, in five grades.",
        credit=_SST_CREDIT,
        licence=_UNSTATED,
        source=_HUB + "SetFit/sst5",
        parts=_setfit("sst5", "label_text", ("train", "dev", "test"), _SST5_COMMIT),
        splits="Official splits, whole sentences only.",
        labels=_as_published(*_SENTIMENTS),
    ),
    "trec": CatalogueEntry(
        "TREC",
        _SENTENCES,
        "Which of six kinds of answer does a question ask for?",
        credit="TREC question classification, labelled by hand (Li and Roth 2002)",
        licence=_UNSTATED,
        source=_HUB + "SetFit/TREC-QC",
        parts=_setfit("TREC-QC", "label_coarse_original", ("train", "test")),
        splits=_DEV_FROM_TRAIN,
        labels={
            "ABBR": "abbreviation",
            "DESC": "description",
            "ENTY": "entity",
            "HUM": "human",
            "LOC": "location",
            "NUM": "number",
        },
    ),
    "imdb": CatalogueEntry(
        "IMDB",
        _SENTENCES,
        "Is a whole film review positive or negative?",
        credit="Large Movie Review Dataset (Maas et al. 2011), labelled by the reviewers' own stars",
        licence=_UNSTATED,
        source=_HUB + "stanfordnlp/imdb",
        parts={split: _parquet("stanfordnlp/imdb", f"plain_text/{split}", ("text",)) for split in ("train", "test")},
        splits=_DEV_FROM_TRAIN,
        labels={"neg": "negative", "pos": "positive"},
    ),
    "cola": CatalogueEntry(
        "CoLA",
        _SENTENCES,
        "Is a sentence grammatical?",
        credit="Corpus of Linguistic Acceptability (Warstadt et al. 2019), judged by the linguists it quotes",
        licence="None granted; copyright stays with the publishers quoted",
        source=_HUB + _GLUE,
        parts=_glue("cola", "sentence"),
        splits=_GLUE_SPLITS,
        labels=_as_published("unacceptable", "acceptable"),
    ),
    "mrpc": CatalogueEntry(
        "MRPC",
        _PAIRS,
        "Do two news sentences say the same?",
        credit="Microsoft Research Paraphrase Corpus (Dolan and Brockett 2005), labelled by hired judges",
        licence="Microsoft Research licence, non-commercial",
        source=_HUB + _GLUE,
        parts=_three_parquets(_GLUE, "mrpc", "sentence1", "sentence2"),
        splits="GLUE's train and dev, and the official test.",
        labels={"not_equivalent": "not_paraphrase", "equivalent": "paraphrase"},
    ),
    "qqp": CatalogueEntry(
        "Quora",
        _PAIRS,
        "Do two questions ask the same?",
        credit="Quora Question Pairs (Iyer et al. 2017), labelled by Quora",
        licence="Quora's terms of service, non-commercial",
        source=_HUB + _GLUE,
        parts=_glue("qqp", "question1", "question2"),
        splits=_GLUE_SPLITS,
        labels=_as_published("not_duplicate", "duplicate"),
    ),
    "stsb": CatalogueEntry(
        "STS-B",
        _PAIRS,
        "How alike are two sentences, from 0 to 5?",
        credit="STS Benchmark (Cer et al. 2017), scored by crowd workers",
        licence="Scores CC BY-SA 4.0; the text has mixed terms",
        source=_HUB + _GLUE,
        parts=_glue("stsb", "sentence1", "sentence2"),
        splits=_GLUE_SPLITS,
    ),
    "sick": CatalogueEntry(
        "SICK",
        _PAIRS,
        "Does one caption entail or contradict another?",
        credit="SICK (Marelli et al. 2014), labelled by crowd workers",
        licence="CC BY-NC-SA 3.0",
        source="https://zenodo.org/record/2787612",
        parts={
            split: Part(_SICK_ZIP, ("sentence_A", "sentence_B", "entailment_label"), "SICK.txt", ("SemEval_set", part))
            for split, part in {"train": "TRAIN", "dev": "TRIAL", "test": "TEST"}.items()
        },
        splits="SemEval's train, trial and test, as marked in the authors' full release.",
        labels={label.upper(): label for label in ("entailment", "neutral", "contradiction")},
    ),
    "snli": CatalogueEntry(
        "SNLI",
        _PAIRS,
        "Does a caption entail or contradict a hypothesis?",
        credit="Stanford Natural Language Inference (Bowman et al. 2015), written and labelled by crowd workers",
        licence="CC BY-SA 4.0",
        source=_HUB + "stanfordnlp/snli",
        parts=_three_parquets("stanfordnlp/snli", "plain_text", "premise", "hypothesis"),
        splits="Official splits, less the pairs on which the labellers did not agree.",
        labels=_as_published("entailment", "neutral", "contradiction"),
    ),
    "mnli": CatalogueEntry(
        "MNLI",
        _PAIRS,
        "Entailment and contradiction in speech, fiction and reports.",
        credit="MultiNLI (Williams et al. 2018), written and labelled by crowd workers",
        licence="Mixed: OANC terms, CC BY 3.0, CC BY-SA 3.0, public domain",
        source=_HUB + _GLUE,
        parts=_glue("mnli", "premise", "hypothesis", validation="validation_matched"),
        splits="GLUE's test labels are secret, so test is GLUE's matched dev, and dev is cut from train.",
        labels=_as_published("entailment", "neutral", "contradiction"),
    ),
    "qnli": CatalogueEntry(
        "QNLI",
        _PAIRS,
        "Does a sentence hold the answer to a question?",
        credit="GLUE QNLI, derived automatically from the crowd-written SQuAD (Rajpurkar et al. 2016)",
        licence="CC BY-SA 4.0",
        source=_HUB + _GLUE,
        parts=_glue("qnli", "question", "sentence"),
        splits=_GLUE_SPLITS,
        labels=_as_published("entailment", "not_entailment"),
    ),
    "rte": CatalogueEntry(
        "RTE",
        _PAIRS,
        "Does a news passage entail a hypothesis?",
        credit="The RTE 1, 2, 3 and 5 challenges (Dagan et al. 2006 and later), labelled by their organisers",
        licence=_UNSTATED,
        source=_HUB + _GLUE,
        parts=_glue("rte", "sentence1", "sentence2"),
        splits=_GLUE_SPLITS,
        labels=_as_published("entailment", "not_entailment"),
    ),
    "wnli": CatalogueEntry(
        "WNLI",
        _PAIRS,
        "Was a pronoun resolved rightly? Tiny, and its test is adversarial.",
        credit="Winograd Schema Challenge (Levesque et al. 2012), written by hand and recast as pairs for GLUE",
        licence="See the Winograd Schema Challenge's terms",
        source=_HUB + _GLUE,
        parts=_glue("wnli", "sentence1", "sentence2"),
        splits=_GLUE_SPLITS,
        labels=_as_published("not_entailment", "entailment"),
    ),
    "sentlen": _xprobe(
        "SentLen",
        "How many tokens has a sentence, in six bands?",
        "sentence_length",
        {str(band): f"{5 + 4 * band:02}-{8 + 4 * band:02}" for band in range(6)},
    ),
    "bshift": _xprobe(
        "BShift", "Have two neighbouring words traded places?", "bigram_shift", {"O": "original", "I": "inverted"}
    ),
    "tense": _xprobe(
        "Tense",
        "Is the main verb in the past or the present? The labels are noisy.",
        "past_present",
        {"Past": "past", "Pres": "present"},
    ),
    "coordinv": _xprobe(
        "CoordInv", "Have two clauses traded places?", "coordination_inversion", {"O": "original", "I": "inverted"}
    ),
    "ud_en": _treebank("English-EWT", "en_ewt", "UD English EWT (Silveira et al.), annotated by hand", "CC BY-SA 4.0"),
    "ud_fr": _treebank(
        "French-Sequoia",
        "fr_sequoia",
        "UD French Sequoia (Candito, Seddah et al.), converted from annotation by hand",
        "LGPL-LR",
    ),
    "ud_es": _treebank(
        "Spanish-GSD",
        "es_gsd",
        "UD Spanish GSD (Ballesteros, McDonald et al.) and, where its train file is missing, PUD (Uszkoreit et al.); "
        "converted from annotation by hand",
        "CC BY-SA 4.0 (PUD: CC BY-SA 3.0)",
        {"train": ("es_gsd-ud-dev", "es_pud-ud-test"), "test": ("es_gsd-ud-test",)},
    ),
}
