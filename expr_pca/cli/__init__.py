"""The `expr-pca` command. Nothing numerical is imported until a command runs."""

from expr_pca.cli.app import main

__all__ = ["main"]
