from pages.components.flow.form import form
from pages.components.flow.view import view
from pages.components.frame import page
from pages.components.run_panel import analysis_page

with page("Layer flow"):
    analysis_page("flow", form, view)
