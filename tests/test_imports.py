"""No files import each other in a circle, in any crate or in the Python package.

`python tests/test_imports.py [ROOT]` prints the circles, with the names that close them.

To use a name is to import the file that defines it, whichever module re-exports it. A `mod` line, a
`pub use`, inline unit tests and an import under `TYPE_CHECKING` do not count.
"""

import ast
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent

TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | b?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'
    | (?P<code> \w+ | :: | \.\. | \S )""",
    re.DOTALL | re.VERBOSE,
)
ITEMS = {"const", "enum", "fn", "static", "struct", "trait", "type"}
NESTING = {"{": 1, "[": 1, "(": 1, "}": -1, "]": -1, ")": -1}


def end_of_item(tokens, start):
    """The index after the `;` or `}` that ends an item, or of the `}` around a last field."""
    depth = 0
    for at in range(start, len(tokens)):
        depth += NESTING.get(tokens[at], 0)
        if depth < 0 or (depth == 0 and tokens[at] in ";}"):
            return at + (depth == 0)
    return len(tokens)


def use_tree(tokens, at, prefix=()):
    """The path and the local name of each leaf of a `use`, and the index after them."""
    while tokens[at] != "{" and tokens[at + 1] == "::":
        prefix, at = (*prefix, tokens[at]), at + 2
    if tokens[at] == "{":
        leaves, at = [], at + 1
        while tokens[at] != "}":
            more, at = use_tree(tokens, at, prefix)
            leaves, at = leaves + more, at + (tokens[at] == ",")
        return leaves, at + 1
    path = prefix if tokens[at] == "self" else (*prefix, tokens[at])
    if tokens[at + 1] == "as":
        return [(path, tokens[at + 2])], at + 3
    return [(path, path[-1])], at + 1


class Module:
    """A Rust module, in a file of its own or inline: what it defines, and the paths it uses."""

    def __init__(self, file, parent=None, tokens=None):
        self.file, self.parent, self.root = file, parent, parent.root if parent else self
        self.children, self.items, self.aliases, self.globs, self.paths = {}, set(), {}, [], set()
        if tokens is None:
            matches = TOKEN.finditer(file.read_text(encoding="utf-8"))
            tokens = [match["code"] for match in matches if match["code"]]
        tokens, at, depth = [";", *tokens, ";", ";"], 1, 0
        while at < len(tokens) - 2:
            before, token, after = tokens[at - 1 : at + 2]
            if token == "#" and "".join(tokens[at : at + 7]) == "#[cfg(test)]":
                at = end_of_item(tokens, at + 7)
            elif token == "use" and after != "<":
                at = self.read_use(tokens, at + 1, is_public=before in ("pub", ")"))
            elif token == "mod":
                at = self.read_mod(tokens, at + 1)
            elif token in ITEMS or token == "macro_rules":
                if depth == 0 and before not in "':*":
                    self.items.add(tokens[at + 2] if after == "!" else after)
                at += 1
            elif token.isidentifier() and before not in (".", "::", "fn") and after != ":":
                path = (token,)
                while tokens[at + 1] == "::" and tokens[at + 2].isidentifier():
                    path, at = (*path, tokens[at + 2]), at + 2
                self.paths.add(path)
                at += 1
            else:
                depth, at = depth + NESTING.get(token, 0), at + 1

    def read_use(self, tokens, at, is_public):
        leaves, end = use_tree(tokens, at + (tokens[at] == "::"))
        for path, name in leaves:
            if name == "*":
                self.globs.append(path[:-1])
                continue
            self.aliases[name] = path
            if not is_public:
                self.paths.add(path)
        return end

    def read_mod(self, tokens, at):
        name, end = tokens[at], end_of_item(tokens, at)
        if tokens[at + 1] == "{":
            self.children[name] = Module(self.file, self, tokens[at + 2 : end - 1])
            return end
        is_index = self.file.stem in ("lib", "main", "mod")
        folder = self.file.parent if is_index else self.file.with_suffix("")
        for file in filter(Path.exists, [folder / f"{name}.rs", folder / name / "mod.rs"]):
            self.children[name] = Module(file, self)
        return end

    def resolve(self, path, seen=frozenset()):
        """The module that a path names and `None`, or else the one that defines it and its name."""
        if not path:
            return self, None
        name, rest = path[0], path[1:]
        if (self, path) in seen:
            return None
        seen = seen | {(self, path)}
        modules = {"crate": self.root, "self": self, "super": self.parent} | self.children
        is_value = name in self.items or name in self.aliases
        if modules.get(name) and (rest or not is_value):
            return modules[name].resolve(rest, seen) or modules[name].made_by_macro(rest[0])
        if name in self.items:
            return self, name
        if name in self.aliases:
            return self.resolve(self.aliases[name] + rest, seen)
        for glob in self.globs:
            module, item = self.resolve(glob, seen) or (None, "")
            if item is None and (found := module.resolve(path, seen)):
                return found
        return None

    def made_by_macro(self, name):
        is_foreign = name in self.aliases or name in self.children or name == "super" or self.globs
        return None if is_foreign else (self, name)

    def imports(self):
        for path in self.paths:
            module, name = self.resolve(path) or (None, None)
            if name:
                yield self.file, module.file, name
        for child in self.children.values():
            yield from child.imports()


def statements(node):
    """The nodes of a Python file, apart from those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test)):
            yield child
            yield from statements(child)


def python_file(path):
    files = [path.with_suffix(".py"), path.with_suffix(".pyi"), path / "__init__.py"]
    return next(filter(Path.exists, files), None)


def python_imports(package):
    for file in package.rglob("*.py"):
        for node in statements(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                base = file.parents[node.level - 1] if node.level else package.parent
                module = base.joinpath(*(node.module or "").split("."))
                for alias in node.names:
                    if other := python_file(module / alias.name) or python_file(module):
                        yield file, other, alias.name


def circles(imports, root):
    """For each set of files that reach one another, the imports among them, as text."""
    names = defaultdict(lambda: defaultdict(set))
    for file, other, name in imports:
        if file != other:
            names[file][other].add(name)
    reached = {}
    for file in list(names):
        reached[file], stack = set(), [file]
        while stack:
            new = names[stack.pop()].keys() - reached[file]
            reached[file] |= new
            stack += new
    sets = {frozenset(b for b in reached[a] if a in reached.get(b, ())) for a in reached}
    for files in sorted(map(sorted, filter(None, sets))):
        lines = [
            f"  {a.relative_to(root)} -> {b.relative_to(root)}: {', '.join(sorted(names[a][b]))}"
            for a in files
            for b in files
            if b in names[a]
        ]
        yield "\n".join([f"A circle of {len(files)} files:", *lines])


def all_circles(root):
    crates = [Module(file).imports() for file in sorted(root.glob("crates/*/src/lib.rs"))]
    graphs = [*crates, python_imports(root / "python/kestrel_rl")]
    return [circle for imports in graphs for circle in circles(imports, root)]


def test_no_files_import_each_other_in_a_circle():
    found = all_circles(ROOT)
    assert not found, "\n".join(found)


def test_a_circle_is_found_through_re_exports_and_not_through_unit_tests(tmp_path):
    files = {
        "crates/x/src/lib.rs": "mod a; mod b; mod c; pub use a::A; pub use b::*; pub use c::C;",
        "crates/x/src/a.rs": "use crate::{B, C as D}; pub struct A(B, D);",
        "crates/x/src/b/mod.rs": "mod inner; pub use inner::B;",
        "crates/x/src/b/inner.rs": "pub struct B(Box<super::super::A>);",
        "crates/x/src/c.rs": "pub struct C; // crate::A\n#[cfg(test)] mod tests { use crate::A; }",
        "python/kestrel_rl/a.py": "from .b import B\nfrom . import c",
        "python/kestrel_rl/b.py": "def later():\n    from .a import A",
        "python/kestrel_rl/c.py": "if TYPE_CHECKING:\n    from .a import A",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = [re.findall(r"(\w+)\.\w+ -> ", circle) for circle in all_circles(tmp_path)]
    assert found == [["a", "inner"], ["a", "b"]]


if __name__ == "__main__":
    found = all_circles(Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT)
    print("\n".join(found) or "No circles.")
    sys.exit(bool(found))
