"""Work out the constants of OpenQASM 3, and refuse a division that would round an angle.

The language divides whole numbers as C does, so `3/2*pi` is π there and 3π/2 in OpenQASM 2.
"""

import math
import operator
from typing import Any

from openqasm3 import ast, dumps

from bellscope.errors import InputError

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
_CONSTANTS |= {"euler": math.e, "ℇ": math.e}
_WHOLE_TYPES = (ast.IntType, ast.UintType)


class _Counter:
    """A loop's variable, or a whole number computed from one."""


Value = int | float | _Counter | None
"""None is a value that is not known here, such as a gate's parameter."""


def resolve_arithmetic(program: Any) -> None:
    """Put each constant's value in the place of its name, since Qiskit's importer has none."""
    program.statements = _block(program.statements, dict(_CONSTANTS))


def _block(statements: list[Any], outer: dict[str, Value]) -> list[Any]:
    names, kept = dict(outer), []
    for statement in statements:
        match statement:
            case ast.ConstantDeclaration(type=ast.FloatType() | ast.IntType() | ast.UintType()):
                names[statement.identifier.name] = _constant(statement, names)
                continue
            case ast.QuantumGateDefinition():
                local = dict.fromkeys(name.name for name in statement.arguments + statement.qubits)
                statement.body = _block(statement.body, names | local)
            case ast.ForInLoop():
                statement.set_declaration = _substituted(statement.set_declaration, names)
                counter = {statement.identifier.name: _Counter()}
                statement.block = _block(statement.block, names | counter)
            case ast.Box():
                statement.body = _block(statement.body, names)
            case _:
                for angle in _angles(statement):
                    _value(angle, names)
                _substituted(statement, names)
        kept.append(statement)
    return kept


def _angles(statement: Any) -> list[Any]:
    """The expressions that stand for real numbers. In an index, rounding is what is meant."""
    if not isinstance(statement, ast.QuantumGate | ast.QuantumPhase):
        return []
    powers = [m.argument for m in statement.modifiers if m.modifier is ast.GateModifierName.pow]
    angles = statement.arguments if isinstance(statement, ast.QuantumGate) else [statement.argument]
    return [*powers, *angles]


def _constant(declaration: Any, names: dict[str, Value]) -> int | float:
    value = _value(declaration.init_expression, names)
    whole = isinstance(declaration.type, _WHOLE_TYPES)
    if not isinstance(value, int if whole else int | float) or not abs(value) < 2**63:
        raise InputError(
            f"line {declaration.span.start_line}: the constant {declaration.identifier.name} is "
            "not a number of its type. Write it with numbers, constants and + - * /"
        )
    return value if whole else float(value)


def _substituted(node: Any, names: dict[str, Value]) -> Any:
    if isinstance(node, list):
        return [_substituted(item, names) for item in node]
    if isinstance(node, ast.Identifier) and isinstance(value := names.get(node.name), int | float):
        return ast.IntegerLiteral(value) if isinstance(value, int) else ast.FloatLiteral(value)
    if isinstance(node, ast.QASMNode):
        for field, child in vars(node).items():
            if field != "name":
                setattr(node, field, _substituted(child, names))
    return node


def _value(node: Any, names: dict[str, Value]) -> Value:
    match node:
        case ast.IntegerLiteral() | ast.FloatLiteral():
            number: int | float = node.value
            return number
        case ast.Identifier():
            return names.get(node.name)
        case ast.UnaryExpression() if node.op.name == "-":
            value = _value(node.expression, names)
            return -value if isinstance(value, int | float) else value
        case ast.BinaryExpression() if node.op.name in _OPERATIONS:
            return _combined(node, _value(node.lhs, names), _value(node.rhs, names))
    return None


def _combined(node: Any, left: Value, right: Value) -> Value:
    divides = node.op.name == "/"
    whole = isinstance(left, int | _Counter) and isinstance(right, int | _Counter)
    if divides and right == 0:
        raise InputError(f"line {node.span.start_line}: this divides by zero. Correct it")
    if divides and whole:
        if isinstance(left, int) and isinstance(right, int) and left % right == 0:
            return left // right
        raise InputError(
            f"line {node.span.start_line}: {dumps(node)[:80]} divides whole numbers, and OpenQASM "
            "3 drops the remainder. Give one of them a decimal point, as in 3.0/2"
        )
    if isinstance(left, int | float) and isinstance(right, int | float):
        result: int | float = _OPERATIONS[node.op.name](left, right)
        return result
    return _Counter() if whole else None
