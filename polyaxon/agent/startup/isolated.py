"""Runs a script, or a module after `-m`, with our tracking hooks in a Python that ignores PYTHONPATH: `-I` or `-E`.

An image may have any Python, so this file is also valid in those that are too old for the hooks.
"""

import os
import runpy
import sys

# ruff: noqa: PTH100, PTH113, PTH120, PTH123
if __name__ == "__main__":
    del sys.argv[0]
    module = sys.argv.pop(1) if sys.argv[0] == "-m" else None
    sys.path.insert(0, os.path.dirname(__file__))
    hooks = __import__("polyaxon_hooks") if sys.version_info >= (3, 7) else None
    del sys.path[0]
    if not (getattr(sys.flags, "isolated", 0) or getattr(sys.flags, "safe_path", 0)):  # Python put our folder first
        sys.path[0] = os.path.realpath(".") if module else os.path.dirname(os.path.realpath(sys.argv[0]))
    if hooks:
        hooks.install_tracking()
    ours, main = sys.modules["__main__"], type(sys)("__main__")
    vars(main)["__builtins__"] = ours.__builtins__  # the module, where `exec` would put its dict
    sys.modules["__main__"] = main
    if module:
        runpy._run_module_as_main(module)  # type: ignore[attr-defined]
    elif os.path.isfile(sys.argv[0]) and not sys.argv[0].endswith((".pyc", ".pyz", ".zip", ".pex")):
        main.__file__ = os.path.abspath(sys.argv[0])  # `run_path` would leave it relative
        with open(main.__file__, "rb") as file:
            code = compile(file.read(), main.__file__, "exec")
        exec(code, vars(main))
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
