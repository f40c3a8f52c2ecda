"""Works out constant expressions in this process, with the code that Flink generates for them.

Flink's own reducer does the same, but gives back literals, and so passes over arrays, maps and rows.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jpype

from onceql.flink.jvm import Java, java
from onceql.flink.session import SPLIT_LATE, Session
from onceql.flink.versions import flink_version

_AT_ONCE = 40  # so that a class seldom needs splitting


class PlannerClasses:
    """They are hidden in a class loader of the planner's own, and so are its Calcite and its Scala."""

    def __init__(self, planners_object: Java) -> None:
        self._loader = planners_object.getClass().getClassLoader()

    def __call__(self, name: str) -> Java:
        return _class_in(self._loader, name)

    def calcite(self, name: str) -> Java:
        return self(f"org.apache.calcite.{name}")

    def flink(self, name: str) -> Java:
        return self(f"org.apache.flink.table.planner.{name}")

    def logical_type(self, calcites: Java) -> Java:
        return self.flink("calcite.FlinkTypeFactory").toLogicalType(calcites)


@cache
def _class_in(loader: Java, name: str) -> Java:
    return jpype.JClass(name, loader=loader)


def is_constant(expression: Java) -> bool:
    """Of a literal or a call: whether it calls only functions of Flink's own, which give the same anywhere."""
    if not hasattr(expression, "getOperator"):
        return True
    function = expression.getOperator()
    if function.getClass().getSimpleName() == "BridgingSqlFunction":
        is_flinks = function.getDefinition().getClass().getSimpleName() == "BuiltInFunctionDefinition"
    else:
        is_flinks = not hasattr(function, "makeFunction")  # as has a user's function of the older kind
    is_steady = function.isDeterministic() and not function.isDynamicFunction()
    return bool(is_flinks and is_steady and all(map(is_constant, expression.getOperands())))


def evaluate(session: Session, planner: PlannerClasses, expressions: Sequence[Java]) -> list[Any]:
    """In Flink's internal form. One that fails raises Flink's error."""
    settings = java("org.apache.flink.configuration.Configuration").fromMap(
        {**session.env.getConfig().getConfiguration().toMap(), **SPLIT_LATE}
    )
    values: list[Any] = []
    for start in range(0, len(expressions), _AT_ONCE):
        function = _compiled(planner, expressions[start : start + _AT_ONCE], settings, session.class_loader)
        flink_version().api.open_function(function, settings)
        row = function.map(java("org.apache.flink.table.data.GenericRowData")(0))
        values += (row.getField(index) for index in range(row.getArity()))
        function.close()
    return values


def _compiled(planner: PlannerClasses, expressions: Sequence[Java], settings: Java, loader: Java) -> Java:
    """A function from an empty row to a row of their values. Scala's default arguments have to be spelt out."""
    row_type, option = java("org.apache.flink.table.types.logical.RowType"), planner("scala.Option").apply
    empty, result_type = row_type.of(), row_type.of(*(planner.logical_type(item.getType()) for item in expressions))
    context = planner.flink("codegen.ConstantCodeGeneratorContext")(settings, loader)
    generator = planner.flink("codegen.ExprCodeGenerator")(context, False).bindInput(empty, "in1", option(None))
    fields = java("java.util.ArrayList")([generator.generateExpression(item) for item in expressions])
    result = generator.generateResultExpression(
        planner("scala.collection.JavaConverters").asScalaBuffer(fields),
        result_type,
        java("org.apache.flink.table.data.GenericRowData"),
        *("out", option("outWriter"), True, False),
    )
    generated = planner.flink("codegen.FunctionCodeGenerator").generateFunction(
        *(context, "Constants", java("org.apache.flink.api.common.functions.MapFunction")),
        *(f"{result.code()}\nreturn {result.resultTerm()};", result_type, empty),
        *("in1", option(None), option("in2"), "c", "ctx"),
    )
    return generated.newInstance(loader)
