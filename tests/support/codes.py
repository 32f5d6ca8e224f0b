"""The finding codes that the source uses, and the page that lists them.

`python -m tests.support.codes` writes docs/findings.md.
"""

import ast
import re
from itertools import groupby
from pathlib import Path

from fabric.checks.codes import explanations

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "findings.md"
TABLES = "<!-- The tables are generated from templates/findings/ by `python -m tests.support.codes`. -->"
_CODE = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


def codes_in_source():
    """Each text that reaches a parameter, a field or a variable named `code`, with a file that has it."""
    paths = [path for path in sorted((ROOT / "fabric").rglob("*.py")) if path.parent.name != "lab"]
    trees = {path: list(ast.walk(ast.parse(path.read_text(encoding="utf-8")))) for path in paths}
    defined = {path: dict(_code_positions(nodes)) for path, nodes in trees.items()}
    methods = {name: at for positions in defined.values() for name, at in positions.items() if at is not None}
    found = {}
    for path, nodes in trees.items():
        imported = {
            alias.name: defined.get(ROOT / f"{node.module.replace('.', '/')}.py", {}).get(alias.name)
            for node in nodes
            if isinstance(node, ast.ImportFrom) and node.module
            for alias in node.names
        }
        positions, names = methods | imported | defined[path], dict(_assignments(nodes))
        for expression in _code_expressions(nodes, positions):
            found |= dict.fromkeys(filter(_CODE.fullmatch, _texts(expression, names)), path.relative_to(ROOT))
    return found


def _code_positions(nodes):
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            names = [argument.arg for argument in node.args.args if argument.arg not in ("self", "cls")]
        elif isinstance(node, ast.ClassDef):
            names = [field.target.id for field in node.body if isinstance(field, ast.AnnAssign)]
        else:
            continue
        yield node.name, names.index("code") if "code" in names else None


def _assignments(nodes):
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            paired = isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple)
            for name, value in (
                zip(target.elts, node.value.elts, strict=False) if paired else [(target, node.value)]
            ):
                if isinstance(name, ast.Name):
                    yield name.id, value


def _code_expressions(nodes, positions):
    yield from (value for name, value in _assignments(nodes) if name == "code")
    for loop in (node for node in nodes if isinstance(node, ast.For)):
        if ast.unparse(loop.target).startswith("(code,") and isinstance(loop.iter, ast.Tuple):
            yield from (row.elts[0] for row in loop.iter.elts)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        yield from (keyword.value for keyword in call.keywords if keyword.arg == "code")
        if (position := positions.get(name)) is not None:
            yield from call.args[position : position + 1]


def _texts(node, names):
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.Name(name) if name != "code" and name in names:
            return _texts(names[name], names | {name: None})
        case ast.IfExp(_, first, second):
            return _texts(first, names) + _texts(second, names)
        case ast.Subscript(ast.Name(name)) if isinstance(names.get(name), ast.Dict):
            return [text for value in names[name].values for text in _texts(value, names)]
    return []


def page():
    """The page's own introduction, and a table for each topic."""
    introduction = PAGE.read_text(encoding="utf-8").partition(TABLES)[0]
    tables = (
        f"## {topic}\n\n| Code | Meaning | Fix |\n|---|---|---|\n"
        + "".join(f"| `{each.code}` | {each.summary} | {each.fix} |\n" for each in members)
        for topic, members in groupby(explanations().values(), lambda each: each.topic)
    )
    return f"{introduction}{TABLES}\n\n" + "\n".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
