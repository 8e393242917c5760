"""What the figures of all analyses share: the theme, the view, exports and PDFs."""
