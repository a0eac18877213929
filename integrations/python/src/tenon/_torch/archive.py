"""Copies from a .pt2 only what is plain data, since `torch.export.load` has no safe mode.

That function unpickles sample inputs and some weights, loads compiled libraries, gives each symbolic size to `eval`,
imports the modules that a call's structure names, and writes names and guards into Python source that it runs.
"""

import ast
import json
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_PLAIN_FILES = ("archive_format", "archive_version", "byteorder", ".data/version")
_GRAPH = "models/model.json"
_PAYLOADS = ("data/weights/model_weights_config.json", "data/constants/model_constants_config.json")

_NAME = re.compile(r"(?!(.*\.)?__)[\w.+-]*", re.ASCII)
_OPERATOR = re.compile(
    r"""torch\.ops\.(aten|prims|torchvision|quantized_decomposed)\.(?!from_file\.|save\.)\w+\.[A-Za-z]\w*
    | torch\.ops\.higher_order\.(cond|while_loop|scan|map_impl|wrap_with_set_grad_enabled|wrap_with_autocast)
    | torch\.(sym_[a-z]+|_sym_sqrt) | math\.(trunc|floor|ceil)
    | _operator\.(getitem|add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs)
    | _operator\.(eq|ne|lt|le|gt|ge|and_|or_|not_|[lr]shift)""",
    re.ASCII | re.VERBOSE,
)
_SIZE_FUNCTIONS = frozenset(
    """Symbol Integer Rational Float Add Mul Pow Max Min Abs Mod floor ceiling And Or Not Equality Unequality LessThan
    StrictLessThan GreaterThan StrictGreaterThan Piecewise ExprCondPair FloorDiv ModularIndexing Where PythonMod
    CleanDiv CeilToInt FloorToInt CeilDiv LShift RShift PowByNatural FloatPow FloatTrueDiv IntTrueDiv TruncToFloat
    TruncToInt RoundToInt RoundDecimal ToFloat Identity true false oo""".split()
)
_SIZE_ATOM = re.compile(r"[a-z]{1,3}\d+|-?[\d.]+(e[+-]?\d+)?", re.ASCII)
_LEAF: dict[str, Any] = {"type": None, "context": None, "children_spec": []}


class UnsafeError(Exception):
    """The message completes "it holds ..."."""


def copy_plain_data(file: Path, copy: Path) -> list[str]:
    """The copy's program takes and gives flat tuples. Gives the names that the results had."""
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
        root = source.namelist()[0].partition("/")[0]
        if not {f"{root}/{each}" for each in (_GRAPH, *_PAYLOADS)} <= set(source.namelist()):
            raise UnsafeError("no graph with raw weights, as PyTorch 2.9 and later save them")
        raw = set(_PLAIN_FILES)
        for name in _PAYLOADS:
            config = json.loads(source.read(f"{root}/{name}"))
            for key, payload in config["config"].items():
                if payload["use_pickle"] or not re.fullmatch(r"(weight|tensor)_\d+", payload["path_name"]):
                    raise UnsafeError(f"{key!r} as a pickle")
                raw.add(f"{name.rpartition('/')[0]}/{payload['path_name']}")
            target.writestr(f"model/{name}", json.dumps(_plain(config)))
        for name in sorted(raw):
            with source.open(f"{root}/{name}") as data, target.open(f"model/{name}", "w", force_zip64=True) as out:
                shutil.copyfileobj(data, out)
        program = json.loads(source.read(f"{root}/{_GRAPH}"))
        signature = program["graph_module"].pop("module_call_graph")[0]["signature"]
        program = _plain({**program, "guards_code": [], "torch_version": ""})
        inputs, outputs = (list(_leaf_names(json.loads(signature[key])[1], "")) for key in ("in_spec", "out_spec"))
        program["graph_module"]["module_call_graph"] = [_flat_call(len(inputs), len(outputs))]
        target.writestr(f"model/{_GRAPH}", json.dumps(program))
        target.writestr("model/data/sample_inputs/model.pt", b"")
    return [name if re.match(r"\D", name) else f"output_{name}".rstrip("_") for name in outputs]


def _plain(value: Any, key: str = "", in_node: bool = False) -> Any:
    """A string of a kind that is not known here must be a mere name, so a later format cannot slip code through."""
    if isinstance(value, dict):
        if key in ("metadata", "treespec_namedtuple_fields"):
            return {}
        return {_plain(name): _plain(each, name, in_node or key == "nodes") for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, key, in_node) for each in value]
    if not isinstance(value, str):
        return value
    if key in ("target", "as_operator"):
        allowed = bool(_OPERATOR.fullmatch(value))
    elif key == "expr_str":
        allowed = _is_size(ast.parse(value, mode="eval").body)
    else:
        # An op's text argument, such as the equation of an einsum, is quoted in the source that PyTorch writes.
        allowed = (in_node and key in ("as_string", "as_strings")) or bool(_NAME.fullmatch(value))
    if not allowed:
        raise UnsafeError(f"{value[:200]!r}, which is no known operator, size or name")
    return value


def _is_size(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name(function), args, keywords):
            return function in _SIZE_FUNCTIONS and all(map(_is_size, [*args, *(each.value for each in keywords)]))
        case ast.Name(name):
            return name in _SIZE_FUNCTIONS or bool(_SIZE_ATOM.fullmatch(name))
        case ast.Constant(str(text)):
            return bool(_SIZE_ATOM.fullmatch(text))
        case ast.UnaryOp(ast.USub(), operand):
            return _is_size(operand)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


def _leaf_names(tree: dict[str, Any], name: str) -> Iterator[str]:
    """The context of a dict, or of a class like one, is the list of its keys."""
    children = tree["children_spec"]
    if tree["type"] is None:
        yield name
    listed = isinstance(tree["context"], str) and tree["context"].startswith("[")
    keys = json.loads(tree["context"]) if listed else []
    if len(keys) != len(children) or not all(isinstance(each, str) for each in keys):
        keys = range(len(children))
    for key, child in zip(keys, children, strict=True):
        yield from _leaf_names(child, f"{name}_{key}" if name else str(key))


def _flat_call(inputs: int, outputs: int) -> dict[str, Any]:
    def flat(children: list[dict[str, Any]]) -> dict[str, Any]:
        return {"type": "builtins.tuple", "context": "null", "children_spec": children}

    no_keywords = {"type": "builtins.dict", "context": "[]", "children_spec": []}
    trees = {"in_spec": flat([flat([_LEAF] * inputs), no_keywords]), "out_spec": flat([_LEAF] * outputs)}
    specs = {key: json.dumps([1, tree]) for key, tree in trees.items()}
    return {"fqn": "", "signature": {"inputs": [], "outputs": [], **specs}}
