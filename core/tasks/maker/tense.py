"""Tense: is the main verb in the past or the present?"""

from collections import defaultdict
from random import Random

from core.tasks.conllu import Sentence
from core.tasks.maker.dealing import Group

_LABELS = {"Past": "past", "Imp": "past", "Pres": "present"}
# Without a cap, "said" or "have" would be most of whichever split it fell in.
_MAX_FORM_SHARE = 0.01
_MIN_FORM_CAP = 3


def label_tenses(sentences: list[Sentence], rng: Random) -> list[Group]:
    """One group for each verb form, so that a probe cannot pass by learning the forms by heart."""
    by_form: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for sentence in sentences:
        if verb := _main_verb(sentence):
            form, label = verb
            by_form[form].append((label, sentence.text))
    cap = max(_MIN_FORM_CAP, int(_MAX_FORM_SHARE * sum(map(len, by_form.values()))))
    return [
        Group(uses[0][0], [text for _, text in uses[:cap]])
        for uses in by_form.values()
        # A form that serves both tenses, such as "put", may not show which one is meant.
        if len({label for label, _ in uses}) == 1
    ]


def _main_verb(sentence: Sentence) -> tuple[str, str] | None:
    """The form and tense of a finite, indicative root. A participle's Tense is not the clause's."""
    for word in sentence.words:
        if word.deprel == "root" and word.upos == "VERB":
            feats = word.feats
            finite = feats.get("VerbForm", "Fin" if "Mood" in feats else "") == "Fin"
            if finite and feats.get("Mood", "Ind") == "Ind" and "Typo" not in feats and feats.get("Tense") in _LABELS:
                return word.form.casefold(), _LABELS[feats["Tense"]]
    return None
