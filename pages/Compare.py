from pages.components.run_panel import analysis_page

analysis_page("compare")
