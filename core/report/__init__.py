"""One HTML file that shows runs to someone who has nothing installed, and no network."""

from core.report.document import write_report

__all__ = ["write_report"]
