"""Print speed ratios and peak memory: ``python benchmarks/run.py [NAME ...]``, or every benchmark.

Each runs in a process of its own, with the variables that slow OpenBLAS unset for us and the peers alike.
"""

import logging
import os
import subprocess
import sys
import warnings
from importlib import import_module

BENCHMARKS = {
    "mixing": ["main", "shapes", "scores", "million", "scale", "accuracy", "integrations"],
    "comparison": ["cross_entropy", "cross_entropy_scale", "tests"],
    "populations": ["population_test", "against_milo"],
    "replicates": ["many_replicates", "many_panels"],
    "tsne": ["tsne_schedule"],
    "against_baseline": ["against_baseline"],
    "files": ["reading", "command"],
    "everywhere": ["everywhere", "maps", "from_files", "of_one_size", "first_ever"],
}
MODULES = {name: module for module, names in BENCHMARKS.items() for name in names}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        logging.getLogger("sc_mixtest").setLevel(logging.ERROR)
        warnings.simplefilter("ignore")
        getattr(import_module(MODULES[sys.argv[2]]), sys.argv[2])()
    elif unknown := set(sys.argv[1:]) - set(MODULES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from {', '.join(MODULES)}.")
    else:
        env = {
            name: value for name, value in os.environ.items() if name not in {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
        }
        for name in sys.argv[1:] or MODULES:
            print(f"\n## {name}", flush=True)
            subprocess.run([sys.executable, __file__, "--here", name], env=env, check=True)
