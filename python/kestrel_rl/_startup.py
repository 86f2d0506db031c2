"""What the package does to its process before it imports anything else."""

import os
import sys

# Under `python -m kestrel_rl` the current directory leads the path, and may be a foreign run.
# While Python looks for that module, its name stands just before the command's own arguments.
if sys.argv[:1] == ["-m"] and sys.path[:1] == [os.getcwd()]:
    _module = sys.orig_argv[-len(sys.argv)]
    if _module.removesuffix(".__main__").endswith(__package__):
        del sys.path[0]

if hasattr(os, "register_at_fork"):
    from ._native import after_fork

    os.register_at_fork(after_in_child=after_fork)
