"""The cells of the baselines that need no encoder: BLEU and perplexity."""

from core.analysis import Frozen, Tables
from core.encoders import Encoder
from core.stories.options import require_model
from core.stories.sets import scorable, score_table
from core.stories.store import StoriesRef
from core.stories.text import as_prose


class BaselineJob(Frozen):
    stories: StoriesRef
    model: Encoder
    seed: int = 0


def bleu_scores(ref: StoriesRef) -> Tables:
    """Sentence BLEU-4 of what follows the context, in lower case, from 0 to 1."""
    from sacrebleu.metrics import BLEU

    bleu, stories = BLEU(lowercase=True, effective_order=True), scorable(ref, needs_reference="BLEU")
    scores = [bleu.sentence_score(as_prose(s.sentences), [as_prose(s.reference)]).score / 100 for s in stories.values()]
    return {"scores": score_table(ref, list(stories), {"bleu": scores})}


def perplexity_scores(job: BaselineJob) -> Tables:
    from core.stories.perplexity import log_perplexities

    stories, model = scorable(job.stories), require_model(job.model)
    texts = [(as_prose([story.context]), as_prose(story.sentences)) for story in stories.values()]
    scores = -log_perplexities(texts, model.source, model.revision)
    return {"scores": score_table(job.stories, list(stories), {"minus_log_perplexity": scores})}
