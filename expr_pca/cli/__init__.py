"""The `expr-pca` command. Nothing numerical is imported until a command runs."""

from collections.abc import Sequence

from expr_pca.cli.signals import stoppable


def main(arguments: Sequence[str] | None = None) -> None:
    with stoppable():
        from expr_pca.cli.app import run  # here, so that Ctrl-C is handled while it loads

        run(arguments)
