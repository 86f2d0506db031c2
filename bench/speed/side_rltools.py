"""RLtools' side: compiles a workload's program and finds its fastest OpenBLAS kernel."""

import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from prepare import cpu_info, python, versions
from process import HERE, WORK, Result, note, output, results
from workloads import Workload

FLAGS = ["-std=c++17", "-Ofast", "-march=native", "-DNDEBUG"]
AUTO = "auto"
# OpenBLAS's x86 kernels, and the CPU flag that each needs.
KERNELS = {"Haswell": "avx2", "Zen": "avx2", "SkylakeX": "avx512vl"}
TRIAL_SCALE = 0.05
TRIALS = 7


@dataclass(frozen=True)
class Program:
    path: Path
    kernel: str

    def train(self, workload: Workload, seed: int, core: int) -> Result:
        env = {} if self.kernel == AUTO else {"OPENBLAS_CORETYPE": self.kernel}
        (result,) = results([self.path, str(workload.steps), str(seed)], core, env)
        return result

    def version(self, venv: Path) -> str:
        compiler = output(["g++", "-dumpfullversion"]).strip()
        return (
            f"{versions(venv, 'rltools')}, g++ {compiler}, serial OpenBLAS ({self.kernel} kernel)"
        )


def build(workload: Workload, venv: Path, core: int) -> Program:
    note(f"Compiling RLtools for {workload.name} and choosing its OpenBLAS kernel")
    cpu_flags = cpu_info().get("flags", "").split()
    wide = ["-mprefer-vector-width=512"] if "avx512vl" in cpu_flags else []
    path = WORK / f"rltools-{workload.name}"
    source = HERE / "cpp" / f"{workload.algo}.cpp"
    flags = [*FLAGS, *wide, *_macros(workload), f"-I{_headers(venv)}"]
    output(["g++", *flags, source, *_serial_openblas(), "-o", path])

    kernels = [AUTO, *(kernel for kernel, flag in KERNELS.items() if flag in cpu_flags)]
    trial = workload.scaled(TRIAL_SCALE)
    candidates = [Program(path, kernel) for kernel in kernels] * TRIALS
    return min(candidates, key=lambda program: program.train(trial, 1, core)["train_seconds"])


def _macros(workload: Workload) -> list[str]:
    settings = workload.settings | {"eval_episodes": workload.eval_episodes}
    widths = settings.pop("net_arch")
    if len(set(widths)) != 1:
        sys.exit(f"net_arch is {widths}; RLtools' MLP needs layers of one width")
    settings |= {"width": widths[0], "depth": len(widths)}
    return [f"-DSET_{key}={value}".upper() for key, value in settings.items()]


def _headers(venv: Path) -> Path:
    script = "import importlib.util as u; print(u.find_spec('rltools').origin)"
    package = Path(output([python(venv), "-c", script]).strip()).parent
    return package / "external" / "rl_tools" / "include"


def _serial_openblas() -> list[str]:
    """Linked statically, so that a threaded OpenBLAS on the system cannot take its place."""
    folder = f"{sysconfig.get_config_var('MULTIARCH')}/openblas-serial"
    library = Path("/usr/lib", folder, "libopenblas.a")
    if not library.exists():
        sys.exit(
            f"RLtools needs {library}: run `sudo apt-get install libopenblas-serial-dev`, "
            "or leave RLtools out with `--sides kestrel,sb3,sbx`"
        )
    return [f"-I/usr/include/{folder}", str(library)]
