"""The `uams` command."""


def main() -> None:
    import gc

    # Starting up makes many objects and little garbage; looking for it at the usual rate costs a tenth.
    gc.set_threshold(200_000)
    from uams_hybrid.cli.app import run

    run()
