"""The verbs whose libraries are optional."""

from importlib.util import find_spec

from surrogate.model.errors import Failed


def require(extra: str, module: str, verb: str = "") -> None:
    if find_spec(module) is None:
        raise Failed(
            "missing-extra",
            f"`surrogate {verb or extra}` needs the {module} package; in a checkout of surrogate, "
            f"run ./install.sh or pip install '.[{extra}]'",
        )
