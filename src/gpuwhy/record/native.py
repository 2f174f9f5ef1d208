"""Put ranges around the host functions and loops of one C, C++ or CUDA file. No line moves."""

import codecs
import re
from collections.abc import Iterator

import tree_sitter_cuda
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from gpuwhy.record.macros import Barred

MAX_HEADER = 40
MAX_HEAD_BYTES = 2000
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_COMMENT_OR_DIRECTIVE = re.compile(rb"//.*|/\*[\s\S]*?\*/|^[ \t]*#(?:.*\\\r?\n)*.*", re.MULTILINE)
_MODULE = re.compile(rb"^\s*(export\s+)?module\b[\w\s.:]*;", re.MULTILINE)  # nothing may come before it
_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include", re.MULTILINE)
_PAUSES = ("co_await_expression", "co_yield_statement", "co_return_statement")
# What a loop's name has in place of text that could hold a secret.
_PRIVATE = {"string_literal": b'"..."', "raw_string_literal": b'"..."', "comment": b" "}
_OWN_SCOPE = ("lambda_expression", "function_definition")


class Instrumented(Struct):
    text: bytes
    functions: int = 0
    loops: int = 0
    barred: int = 0  # device code, constexpr functions and others that cannot have a range
    unparsed: list[int] = []  # the lines of functions left as they were


def _below(node: Node, stop_at: tuple[str, ...]) -> Iterator[Node]:
    pending = node.children[::-1]
    while pending:
        yield (node := pending.pop())
        if node.type not in stop_at:
            pending += node.children[::-1]


def _name(function: Node) -> bytes | None:
    declarator = function.child_by_field_name("declarator")
    while declarator and declarator.type not in ("function_declarator", "operator_cast"):
        declarator = declarator.child_by_field_name("declarator") or next(
            iter(declarator.named_children[-1:]), None
        )
    name = declarator and (declarator.child_by_field_name("declarator") or declarator)
    return name.text if name else None


def _follows_pragma(loop: Node) -> bool:
    """OpenMP, OpenACC and unrolling directives must stand right before their loop."""
    before = loop.prev_named_sibling
    while before and before.type == "comment":
        before = before.prev_named_sibling
    return bool(
        before
        and re.search(rb"#\s*pragma|_Pragma", before.text or b"")
        and before.type.startswith(("preproc", "expr"))
    )


def _can_wrap(loop: Node) -> bool:
    """A jump into the loop would skip the start of its range."""
    inner = _below(loop, (*_OWN_SCOPE, "switch_statement"))
    is_macro_idiom = re.search(rb"while\s*\(\s*(0|false)\s*\)\s*;$", loop.text or b"")
    is_attributed = loop.parent is not None and loop.parent.type == "attributed_statement"
    return not (
        is_macro_idiom
        or is_attributed
        or re.search(rb"goto\s*\*", loop.text or b"")
        or any(each.type in ("labeled_statement", "case_statement") for each in inner)
    )


def _only_computes(loop: Node) -> bool:
    """A range inside such a loop would change how it is compiled, and can slow it by half."""
    body = loop.child_by_field_name("body")
    return body is not None and not any(each.type == "call_expression" for each in _below(body, _OWN_SCOPE))


def _loops(body: Node) -> Iterator[Node]:
    skipped_until = 0
    for node in _below(body, _OWN_SCOPE):
        if node.type.endswith(("statement", "loop")) and _follows_pragma(node):
            skipped_until = max(skipped_until, node.end_byte)
        if node.type in _LOOPS and node.start_byte >= skipped_until and _can_wrap(node):
            skipped_until = node.end_byte if _only_computes(node) else skipped_until
            yield node


def _loop_title(loop: Node, source: bytes) -> bytes:
    body = loop.child_by_field_name("body")
    if loop.type == "do_statement" or body is None:
        return b"do while"
    pieces, at = [], loop.start_byte
    for node in _below(loop, tuple(_PRIVATE)):
        if node.type in _PRIVATE and node.start_byte < body.start_byte:
            pieces += [source[at : node.start_byte], _PRIVATE[node.type]]
            at = node.end_byte
    header = b" ".join(b"".join([*pieces, source[at : body.start_byte]]).split())
    header = (
        re.sub(rb"^(for|while) ?\(\s*(.*)\).*", rb"\1 \2", header).replace(b";", b",").replace(b" (", b"(")
    )
    return header if len(header) <= MAX_HEADER else header[: MAX_HEADER - 3] + b"..."


def _literal(text: bytes) -> bytes:
    return b'"' + re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], text) + b'"'


def _head(code: bytes, function: Node, body: Node) -> bytes:
    """From the end of what came before, since the parser may leave a macro outside the function."""
    window = max(function.start_byte - MAX_HEAD_BYTES, 0)
    start = max(window, *(code.rfind(each, window, function.start_byte) + 1 for each in (b";", b"{", b"}")))
    return code[start : body.start_byte]


def _is_misread(function: Node, head: bytes, name: bytes) -> bool:
    """A type or a statement that a macro makes look like a function."""
    is_type = name.isupper() and re.search(rb"\b(class|struct|union|enum)\s+" + re.escape(name), head)
    return bool(function.has_error or is_type or name in (b"if", b"for", b"while", b"switch", b"catch"))


def instrument(source: bytes, label: str, header: str, barred: Barred) -> Instrumented:
    """`label` stands for the file in the ranges' names, and `header` is the path to include."""
    source = source.removeprefix(codecs.BOM_UTF8)
    if _MODULE.search(source):
        return Instrumented(source)
    code = _COMMENT_OR_DIRECTIVE.sub(lambda found: b" " * len(found[0]), source)
    tree, done = Parser(Language(tree_sitter_cuda.language())).parse(source), Instrumented(source)
    inserts: list[tuple[int, int, bytes]] = []  # at one place, a loop's end comes before the next one's start

    def macro(title: bytes, node: Node) -> bytes:
        name = b"%s (%s:%d)" % (title, label.encode(errors="replace"), node.start_point.row + 1)
        return b" GPUWHY_RANGE(%d, %s) " % (len(inserts), _literal(name))

    for function in _below(tree.root_node, _OWN_SCOPE):
        body = function.child_by_field_name("body") if function.type == "function_definition" else None
        if body is None or body.type != "compound_statement":
            continue
        head, name = _head(code, function, body), _name(function)
        # In C, an inline function that is not static may hold nothing that is.
        is_shared = label.endswith(".c") and b"inline" in head.split() and b"static" not in head.split()
        if name and (
            barred.is_in(head) or is_shared or any(each.type in _PAUSES for each in _below(body, _OWN_SCOPE))
        ):
            done.barred += 1
            continue
        if name is None or _is_misread(function, head, name):
            done.unparsed.append(function.start_point.row + 1)
            continue
        inserts.append((body.start_byte + 1, 1, macro(b"".join(name.split()), function)))
        done.functions += 1
        for loop in _loops(body):
            inserts += [
                (loop.start_byte, 2, b"{" + macro(_loop_title(loop, source), loop)),
                (loop.end_byte, 0, b" }"),
            ]
            done.loops += 1
    # A file may be included inside a class or a namespace, where the header must have been seen already.
    if inserts or _INCLUDE.search(source):
        pieces, at = [b'#include "%s"\n#line 1\n' % header.encode()], 0
        for offset, _, text in sorted(inserts):
            pieces += [source[at:offset], text]
            at = offset
        done.text = b"".join([*pieces, source[at:]])
    return done
