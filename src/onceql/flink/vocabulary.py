"""Reads Flink's reserved words, functions, settings and options from the classes that are loaded."""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onceql.flink.connector_options import OPEN_FORMATS, book_of
from onceql.flink.evaluation import PlannerClasses
from onceql.flink.jvm import Java, java
from onceql.flink.session import Session
from onceql.flink.settings import current_key, known_keys, option_for
from onceql.flink.versions import flink_version
from onceql.model.traits import known_traits
from onceql.model.vocabulary import KnownOption, KnownOptions, Vocabulary

_FACTORIES = "org.apache.flink.table.factories"
_FORMAT_FACTORIES = ("DecodingFormatFactory", "EncodingFormatFactory")
_INTERNAL = re.compile(r"[a-z]|AGG_DECIMAL|_ON_NULL$|^AUXILIARY_|_MATERIALIZE$|^STREAMRECORD_")  # functions


def vocabulary_of(session: Session, more_jars: Sequence[Path] = ()) -> Vocabulary:
    """`more_jars` are only looked into, so that the JVM stays as the project needs it."""
    urls = [java("java.io.File")(str(jar)).toURI().toURL() for jar in more_jars]
    with session.acting(), java("java.net.URLClassLoader")(urls, session.class_loader) as class_loader:
        planner = PlannerClasses(session.env.getPlanner())
        factories = list(_factories(class_loader))
        connectors, catalogs = _options_of(factories, "DynamicTableFactory"), _options_of(factories, "CatalogFactory")
        formats = _options_of(factories, *_FORMAT_FACTORIES)
        return Vocabulary(
            _reserved_words(planner),
            _functions(planner),
            _settings(),
            {name: _in_book(name) | options for name, options in connectors.items()},
            {name: _in_book(f"{name} catalog") | options for name, options in catalogs.items()},
            {name: dict.fromkeys(OPEN_FORMATS.get(name, ()), KnownOption()) | formats[name] for name in formats},
        )


def _reserved_words(planner: PlannerClasses) -> frozenset[str]:
    parser = planner("org.apache.flink.sql.parser.impl.FlinkSqlParserImpl")(java("java.io.StringReader")(""))
    grammar = parser.getMetadata()
    return frozenset(str(word) for word in grammar.getTokens() if grammar.isReservedWord(word))


def _functions(planner: PlannerClasses) -> tuple[str, ...]:
    """Less the planner's own, and the Table API's names, which are not in capitals."""
    operators = planner.flink("functions.sql.FlinkSqlOperatorTable").instance(False).getOperatorList()
    names = {str(operator.getName()) for operator in operators if hasattr(operator, "getFunctionType")}
    names |= set(java("org.apache.flink.table.module.CoreModule").INSTANCE.listFunctions())
    return tuple(sorted(name for name in names if name.isidentifier() and not _INTERNAL.search(name)))


def _settings() -> KnownOptions:
    choices = {key: tuple(values) for traits in known_traits().values() for key, values in traits.settings.items()}
    return {
        key: _known(option) if (option := option_for(key)) else KnownOption(choices=choices.get(key, ()))
        for key in known_keys()
        if current_key(key) == key
    }


def _factories(class_loader: Java) -> Iterator[Java]:
    found = java("java.util.ServiceLoader").load(java(f"{_FACTORIES}.Factory"), class_loader).iterator()
    while True:
        with suppress(java("java.lang.LinkageError"), java("java.util.ServiceConfigurationError")):  # as Flink does
            if not found.hasNext():
                return
            yield found.next()


def _options_of(factories: list[Java], *kinds: str) -> dict[str, dict[str, KnownOption]]:
    found: dict[str, dict[str, KnownOption]] = {}
    interfaces = tuple(java(f"{_FACTORIES}.{kind}") for kind in kinds)
    for factory in (factory for factory in factories if isinstance(factory, interfaces)):
        with suppress(java("java.lang.LinkageError"), java("java.lang.UnsupportedOperationException")):
            options = found.setdefault(str(factory.factoryIdentifier()), {})
            options |= {str(option.key()): _known(option) for option in factory.optionalOptions() or ()}
            options |= {str(option.key()): _known(option, required=True) for option in factory.requiredOptions() or ()}
    return found


def _in_book(reader: str) -> dict[str, KnownOption]:
    """Those that a factory doesn't list, since it takes any key."""
    if book := book_of(reader):
        with suppress(TypeError):  # JPype's, for a class that is not loaded
            current = {key: _known(option) for key, option in book.options.items() if key == option.key()}
            return {key: KnownOption() for key in book.keys_like(book.prefix) - book.options.keys()} | current
    return {}


def _known(option: Java, required: bool = False) -> KnownOption:
    """From a ConfigOption, be it Flink's or a connector's own copy of that class."""
    kind, description = flink_version().fields.option_class.get(option), option.description()
    choices = ("true", "false") if kind.getSimpleName() == "Boolean" else tuple(map(str, kind.getEnumConstants() or ()))
    markup = java(f"{description.getClass().getPackage().getName()}.HtmlFormatter")().format(description)
    text = re.sub(r"<[^>]*>", "", re.sub(r"<(br|li)\b[^>]*>", "\n", markup))
    return KnownOption(html.unescape(text).strip(), choices, required)
