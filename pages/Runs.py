from pages.components.frame import page

with page("Runs"):
    pass
