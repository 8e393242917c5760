from pages.components.frame import page
from pages.components.run_panel import analysis_page
from pages.components.stories.form import form
from pages.components.stories.view import view

with page("Stories"):
    analysis_page("stories", form, view)
