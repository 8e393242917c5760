from pages.components.frame import page

with page("Stories"):
    pass
