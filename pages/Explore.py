"""The Explore page: the shared analysis page, with the map and a box for a sentence of the user's own."""

from pages.components.explore.label_review import label_review
from pages.components.run_panel import analysis_page

analysis_page("explore", extras={"Labels to check": label_review})
