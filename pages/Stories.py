from pages.components.run_panel import analysis_page
from pages.components.story_form import lay_out, save_the_scorer
from pages.components.story_texts import sentence_by_sentence, spoiled_copies

extras = {"Sentence by sentence": sentence_by_sentence, "Spoiled copies": spoiled_copies, "Training": save_the_scorer}
analysis_page("stories", lay_out, extras)
