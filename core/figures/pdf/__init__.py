"""Charts as PDFs for a paper."""
