"""What the scripts in a root's `uams/adapters` run: ROOT DEFAULT_IDENTITY ARGUMENTS...

Those scripts are stored in users' roots, so this module's name and arguments must not change.
"""

import sys

from uams_hybrid.cli.app import run
from uams_hybrid.cli.invocation import Invocation

if __name__ == "__main__":
    root, default_identity, *arguments = sys.argv[1:]
    kit_defaults = {"search": {"scope": "global"}, "read": {"scope": "global"}}
    run(arguments, Invocation(root, default_identity, "json"), kit_defaults)
