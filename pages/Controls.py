from pages.components.frame import page

with page("Controls"):
    pass
