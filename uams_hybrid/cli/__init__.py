"""The `uams` command."""


def main() -> None:
    import gc
    import sys

    if sys.getfilesystemencoding() == "ascii":
        import os

        # In this locale Python can read no other letters in arguments, and write none in file names.
        os.execve(
            sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"}
        )
    # Starting up makes many objects and little garbage; looking for it at the usual rate costs a tenth.
    gc.set_threshold(200_000)
    # A hook runs at every event and must never fail, so it neither waits for click nor meets its errors.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"}.intersection(sys.argv):
        from uams_hybrid import hooks

        hooks.main(sys.argv[2:])
    from uams_hybrid.cli.app import run

    run(sys.argv[1:])
