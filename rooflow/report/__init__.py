"""One self-contained page with a model, its fit, the diagnostics and the limit."""

from rooflow.report.writing import write_report

__all__ = ["write_report"]
