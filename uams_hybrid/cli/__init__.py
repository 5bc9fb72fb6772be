"""The `uams` command."""


def main() -> None:
    from uams_hybrid.cli.app import run

    run()
