#!/usr/bin/env python3
"""Lists a release's public API as Rust that compiles for as long as nothing in it is broken.

Usage, in a checkout of the release: tests/release/api.py > tests/release/VERSION/api.rs

It reads rustdoc's JSON, in the format of Rust 1.95. Only making a release needs it.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

STABLE = ["tripod", "tripod_core", "tripod_tensor", "tripod_conformance"]
REEXPORTED = ["tripod_compiler", "tripod_backend_cpu", "tripod_backend_cuda"]
# No program can rely on these.
UNNAMED_TRAITS = {"Drop", "Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone"}
# What must hold for an item to exist, by a part of its path.
FEATURES = {"::Mpi": "mpi"}


class PrivateError(Exception):
    """A signature names something that users cannot."""


def rustdoc_json() -> dict[str, Json]:
    with tempfile.TemporaryDirectory() as scratch:
        # Cargo must not see RUSTC_BOOTSTRAP, or it would build everything again.
        wrapper = Path(scratch, "rustdoc")
        wrapper.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Zunstable-options --output-format=json "$@"\n')
        wrapper.chmod(0o755)
        command = ["cargo", "doc", "--workspace", "--no-deps", "--lib", "--features=tripod-tensor/mpi"]
        subprocess.run(command, env=os.environ | {"RUSTDOC": str(wrapper)}, check=True)
    folder = Path(os.environ.get("CARGO_TARGET_DIR", "target"), "doc")
    return {name: json.loads((folder / f"{name}.json").read_text()) for name in STABLE + REEXPORTED}


def only(variant: Json) -> tuple[str, Any]:
    """rustdoc writes an enum as an object with one key."""
    return next(iter(variant.items()))


def joined(parts: Iterable[str], before: str = "", after: str = "") -> str:
    text = ", ".join(parts)
    return f"{before}{text}{after}" if text else ""


class Api:
    """The paths by which users reach each item. An item is known by where it is defined."""

    def __init__(self, crates: dict[str, Json]) -> None:
        self.crates = crates
        self.items: dict[str, tuple[Json, Json]] = {}
        for name, crate in crates.items():
            for number, item in crate["index"].items():
                if item["crate_id"] == 0 and number in crate["paths"]:
                    self.items[definition(crate, number)] = (crate, item)
            self.items[name] = (crate, crate["index"][str(crate["root"])])
        self.paths: dict[str, list[str]] = defaultdict(list)
        for name in STABLE:
            self.visit(name, name)

    def visit(self, module: str, path: str) -> None:
        crate, item = self.items[module]
        for number in item["inner"]["module"]["items"]:
            child = crate["index"][str(number)]
            use = child["inner"].get("use")
            target = definition(crate, use["id"] if use else number)
            if use and use["is_glob"]:
                self.visit(target, path)
                continue
            public = f"{path}::{(use or child)['name']}"
            self.paths[target].append(public)
            is_module = target in self.items and "module" in self.items[target][1]["inner"]
            if is_module and target not in STABLE:
                self.visit(target, public)

    def public_path(self, defined: str) -> str:
        first, *rest = defined.split("::")
        if defined in self.paths:
            return self.paths[defined][0]
        if first in self.crates:
            raise PrivateError(defined)
        if first in ("std", "core", "alloc"):
            return f"std::{rest[0]}::{rest[-1]}"
        if first.startswith("serde"):
            return f"serde::{rest[0]}::{rest[-1]}"
        if first == "cudarc":
            return "::".join([self.paths[first][0], *rest])
        return f"{self.paths[first][0]}::{rest[-1]}"


def definition(crate: Json, number: int | str) -> str:
    return "::".join(crate["paths"][str(number)]["path"])


@dataclass(frozen=True)
class Syntax:
    """Writes one crate's types. `this` stands for `Self`, and `elided` for an elided lifetime."""

    api: Api
    crate: Json
    this: str = "Self"
    elided: str = "'_"

    def lifetime(self, name: str | None) -> str:
        return self.elided if name in (None, "'_") else str(name)

    def path(self, path: Json, extra: Iterable[str] = ()) -> str:
        name = self.api.public_path(definition(self.crate, path["id"]))
        kind, it = only(path["args"] or {"angle_bracketed": {"args": [], "constraints": []}})
        if kind == "parenthesized":
            inner = replace(self, elided="'_")
            output = f" -> {inner.type(it['output'])}" if it["output"] else ""
            return f"{name}({joined(map(inner.type, it['inputs']))}){output}"
        arguments = [self.argument(*only(argument)) for argument in it["args"]]
        for constraint in it["constraints"]:
            kind, value = only(constraint["binding"])
            rest = f" = {self.type(value['type'])}" if kind == "equality" else f": {self.bounds(value)}"
            arguments.append(constraint["name"] + rest)
        return name + joined([*arguments, *extra], "<", ">")

    def argument(self, kind: str, it: Any) -> str:
        if kind == "lifetime":
            return self.lifetime(it)
        return self.type(it) if kind == "type" else str(it["expr"])

    def bounds(self, bounds: list[Json]) -> str:
        def bound(kind: str, it: Any) -> str:
            if kind == "outlives":
                return self.lifetime(it)
            if kind == "use":
                return f"use<{joined(only(name)[1] for name in it)}>"
            binder = joined((name["name"] for name in it["generic_params"]), "for<", "> ")
            return binder + ("?" if it["modifier"] == "maybe" else "") + self.path(it["trait"])

        return " + ".join(bound(*only(it)) for it in bounds)

    def type(self, ty: Json) -> str:
        kind, it = only(ty)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic" | "primitive":
                return self.this if it == "Self" else str(it)
            case "tuple":
                return f"({joined(map(self.type, it), after=',')})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                inner = self.type(it["type"])
                inner = f"({inner})" if inner.startswith(("dyn ", "impl ")) and " + " in inner else inner
                lifetime = self.lifetime(it["lifetime"]).replace("'_", "")
                return f"&{lifetime} {'mut ' * it['is_mutable']}{inner}"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                parts = [self.path(each["trait"]) for each in it["traits"]]
                return "dyn " + " + ".join(parts + [it["lifetime"]] * bool(it["lifetime"]))
            case "qualified_path":
                return f"<{self.type(it['self_type'])} as {self.path(it['trait'])}>::{it['name']}"
        raise NotImplementedError(kind)

    def parameters(self, generics: list[Json]) -> tuple[list[str], str]:
        """The declarations of these generics together, lifetimes first, and their `where`."""
        declared = []
        for parameter in (it for each in generics for it in each["params"]):
            name, (kind, it) = parameter["name"], only(parameter["kind"])
            if kind == "const":
                declared.append(f"const {name}: {self.type(it['type'])}")
            elif not it.get("is_synthetic"):
                bounds = " + ".join(it["outlives"]) if kind == "lifetime" else self.bounds(it["bounds"])
                declared.append(f"{name}: {bounds}" if bounds else name)
        predicates = (it["bound_predicate"] for each in generics for it in each["where_predicates"])
        clauses = (f"{self.type(it['type'])}: {self.bounds(it['bounds'])}" for it in predicates)
        return sorted(declared, key=lambda it: it[0] != "'"), joined(clauses, "where ")

    def check(self, generics: list[Json], inputs: list[str], output: str, body: str, *more: str) -> str:
        """A function with no name, whose arguments are `a0`, `a1` and so on."""
        declared, clauses = self.parameters(generics)
        declared = sorted([*more, *declared], key=lambda it: it[0] != "'")
        arguments = joined(f"a{at}: {ty}" for at, ty in enumerate(inputs))
        output = output and f"-> {output}"
        return f"fn check{joined(declared, '<', '>')}({arguments}) {output} {clauses} {{ {body} }}"

    def call(self, callee: str, function: Json, outer: list[Json], *more: str) -> str:
        """Calls a function from one that has the same signature."""
        names, types = [it[0] for it in function["sig"]["inputs"]], [it[1] for it in function["sig"]["inputs"]]
        inputs, returning = [self.type(it) for it in types], self
        if names[:1] == ["self"] and types[0].get("borrowed_ref", {"lifetime": 1})["lifetime"] is None:
            returning, more = replace(self, elided="'this"), ("'this", *more)
            inputs[0] = returning.type(types[0])
        output = function["sig"]["output"]
        kinds = ((it["name"], *only(it["kind"])) for it in function["generics"]["params"])
        given = (name for name, kind, it in kinds if kind != "lifetime" and not it.get("is_synthetic"))
        body = f"{callee}{joined(given, '::<', '>')}({joined(f'a{at}' for at in range(len(inputs)))})"
        generics = [*outer, function["generics"]]
        text = self.check(generics, inputs, returning.type(output) if output else "", body, *more)
        return f"const {text}" if function["header"]["is_const"] else text

    def item(self, number: int) -> Json:
        item: Json = self.crate["index"][str(number)]
        return item


def is_exhaustive(item: Json) -> bool:
    return "non_exhaustive" not in item["attrs"]


def fields(syntax: Syntax, item: Json, path: str, generics: Json) -> Iterator[str]:
    """Reads each public field of a struct or a variant, and builds it if users can."""
    shape = only(item["inner"])[1]["kind"]
    it = [] if isinstance(shape, str) else only(shape)[1]
    numbers = it if isinstance(it, list) else it["fields"]
    members = [syntax.item(number) for number in numbers if number is not None]
    types = [syntax.type(member["inner"]["struct_field"]) for member in members]
    pattern = [f"{member['name']}: a{at}" for at, member in enumerate(members)]
    is_whole = None not in numbers and (isinstance(it, list) or not it["has_stripped_fields"])
    if is_whole and is_exhaustive(item):
        if isinstance(it, list):
            built = path + joined((f"a{at}" for at in range(len(it))), "(", ")")
        else:
            built = f"{path} {{ {joined(pattern)} }}"
        yield syntax.check([generics], types, syntax.this, built)
    elif members or "variant" in item["inner"]:
        typed = "".join(f"let _: &{ty} = a{at};" for at, ty in enumerate(types))
        body = f"if let {path} {{ {joined([*pattern, '..'])} }} = a0 {{ {typed} }}"
        yield syntax.check([generics], [f"&{syntax.this}"], "", body)


def implementations(syntax: Syntax, numbers: list[int]) -> Iterator[str]:
    """Calls each inherent function, and uses each type as the traits that it has."""
    traits: dict[tuple[str, str], list[str]] = defaultdict(list)
    for block in (syntax.item(number)["inner"]["impl"] for number in numbers):
        if block["is_negative"] or block["blanket_impl"]:
            continue
        members = [syntax.item(number) for number in block["items"]]
        if block["trait"] is None:
            own = replace(syntax, this=syntax.type(block["for"]))
            for member in members:
                (kind, it), name = only(member["inner"]), f"<{own.this}>::{member['name']}"
                if kind == "function":
                    yield own.call(name, it, [block["generics"]])
                else:
                    yield f"const _: {own.type(it['type'])} = {name};"
        elif block["trait"]["path"] not in UNNAMED_TRAITS:
            try:
                own = replace(syntax, elided="'this")
                own = replace(own, this=own.type(block["for"]))
                types = ((it["name"], it["inner"].get("assoc_type")) for it in members)
                bound = own.path(block["trait"], [f"{name} = {own.type(it['type'])}" for name, it in types if it])
                own.parameters([block["generics"]])
            except PrivateError:
                continue
            traits[own.this, json.dumps(block["generics"])].append(bound)
    for (ty, generics), bounds in traits.items():
        output = f"&'this (impl ?Sized + {' + '.join(sorted(bounds))})"
        yield syntax.check([json.loads(generics)], [f"&'this ({ty})"], output, "a0", "'this")


def trait(syntax: Syntax, it: Json, path: str) -> Iterator[str]:
    """Calls each method, and implements the trait with only the required ones unless it is sealed."""
    methods = [syntax.item(number) for number in it["items"]]
    required, generic = [], replace(syntax, this="This")
    for method in methods:
        name, (kind, function) = method["name"], only(method["inner"])
        if kind != "function":
            yield generic.check([], [], generic.type(function["type"]), f"This::{name}", f"This: {path}")
            continue
        yield generic.call(f"<This as {path}>::{name}", function, [], f"This: {path}")
        if not function["has_body"]:
            declared, clauses = syntax.parameters([function["generics"]])
            inputs = joined(f"{name}: {syntax.type(ty)}" for name, ty in function["sig"]["inputs"])
            output = syntax.type(function["sig"]["output"] or {"tuple": []})
            required.append(f"fn {name}{joined(declared, '<', '>')}({inputs}) -> {output} {clauses} {{ loop {{}} }}")
    if it["is_dyn_compatible"]:
        yield f"fn check(_: &dyn {path}) {{}}"
    try:
        bounds = syntax.bounds(it["bounds"])
    except PrivateError:
        return
    yield f"fn check(a0: impl {path}) -> impl {bounds or 'Sized'} {{ a0 }}"
    if required:
        yield f"#[derive(Debug)] struct Mine; impl {path} for Mine {{ {' '.join(required)} }}"


def checks(syntax: Syntax, item: Json, path: str) -> Iterator[str]:
    kind, it = only(item["inner"])
    if kind in ("struct", "enum", "type_alias"):
        names = joined((parameter["name"] for parameter in it["generics"]["params"]), "<", ">")
        syntax = replace(syntax, this=path + names)
    match kind:
        case "function":
            yield syntax.call(path, it, [])
        case "constant":
            yield f"const _: {syntax.type(it['type'])} = {path};"
        case "type_alias":
            yield syntax.check([it["generics"]], [syntax.this], syntax.type(it["type"]), "a0")
        case "struct":
            yield from fields(syntax, item, path, it["generics"])
            yield from implementations(syntax, it["impls"])
        case "enum":
            variants = {f"{path}::{syntax.item(n)['name']}": syntax.item(n) for n in it["variants"]}
            for name, variant in variants.items():
                yield from fields(syntax, variant, name, it["generics"])
            if is_exhaustive(item):
                arms = " | ".join(f"{name} {{ .. }}" for name in variants)
                yield syntax.check([it["generics"]], [syntax.this], "", f"let ({arms}) = a0;")
            yield from implementations(syntax, it["impls"])
        case "trait":
            yield from trait(syntax, it, path)
            yield from implementations(syntax, it["implementations"])


def main() -> None:
    api, seen = Api(rustdoc_json()), set()
    print("// Written by tests/release/api.py. It stands for users' programs, so never edit it.")
    for defined, paths in sorted(api.paths.items(), key=lambda it: it[1]):
        lines = [f"use {{{joined(f'{path} as _' for path in paths)}}};"]
        if defined in api.items:
            crate, item = api.items[defined]
            lines += [f"const _: () = {{ {it} }};" for it in checks(Syntax(api, crate), item, paths[0])]
        print()
        for line in (it for it in lines if it not in seen):
            seen.add(line)
            gates = [f'#[cfg(feature = "{name}")] ' for part, name in FEATURES.items() if part in line]
            print("".join(gates) + " ".join(line.split()))


if __name__ == "__main__":
    main()
