"""A policy's C file, compiled and called."""

import ctypes
import re
import subprocess

import numpy as np

STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
TYPES = {"float": "f4", "double": "f8", "unsigned char": "u1", "long long": "i8"}


class Compiled:
    def __init__(self, path):
        # A library that is loaded is not read again under the same name.
        library = path.with_name(f"{len(list(path.parent.iterdir()))}.so")
        subprocess.run([*STRICT, "-shared", "-fPIC", path, "-o", library, "-lm"], check=True)
        self.library = ctypes.CDLL(str(library))
        self.structs = {
            name: np.dtype(
                [
                    (member, TYPES[kind], (int(size),))
                    for kind, member, size in re.findall(r"    (.+?) (\w+)\[(\d+)\];", body)
                ],
                align=True,
            )
            for body, name in re.findall(r"struct {\n(.*?)} policy_(\w+);", path.read_text(), re.S)
        }

    def act(self, inputs, state):
        """One row. Returns the status, the outputs in order, and the next state."""
        memory, given, taken = (np.zeros(1, self.structs[k]) for k in ["memory", "input", "output"])
        # Nothing may depend on what the scratch space holds.
        memory.view(np.uint8)[:] = 0xFF
        self.library.policy_reset(ctypes.c_void_p(memory.ctypes.data))
        memory["state"] += 0 if state is None else state
        for name, values in zip(given.dtype.names, inputs, strict=True):
            given[name] = np.ravel(values)
        pointers = (ctypes.c_void_p(own.ctypes.data) for own in [memory, given, taken])
        status = self.library.policy_act(*pointers)
        return status, [taken[name][0] for name in taken.dtype.names], memory["state"][0]
