from pages.components.frame import page

with page("Transfer"):
    pass
