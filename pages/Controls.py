from pages.components.controls.form import form
from pages.components.controls.view import view
from pages.components.frame import page
from pages.components.run_panel import analysis_page

with page("Controls"):
    analysis_page("controls", form, view)
