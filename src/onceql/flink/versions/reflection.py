"""Reads and sets the private members of Java objects. One that is missing raises an error that names it.

The names of Flink's members are in each version's folder, and those of a connector's or a catalog's in its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import jpype

if TYPE_CHECKING:
    from onceql.flink.jvm import Java


class MissingMemberError(Exception):
    """A class lacks a private member. It is no `OnceqlError`, since some callers carry on after one of those."""

    def __init__(self, class_name: str, member: str) -> None:
        super().__init__(
            f"The Java class {class_name} has no member `{member}`, which onceql relies on. "
            "Its jar is not of a version that onceql supports."
        )


@dataclass(frozen=True)
class PrivateField:
    owner: str  # the name of a class that has it
    name: str

    def get(self, instance: Java) -> Java:
        return private_field(instance, self.name)

    def set(self, instance: Java, value: object) -> None:
        set_private_field(instance, self.name, value)


class Members:
    """The private fields that some classes must have."""

    def __init__(self, by_class: Mapping[str, Sequence[str]], *fields: PrivateField) -> None:
        self.by_class = {owner: list(names) for owner, names in by_class.items()}
        for field in fields:
            self.by_class.setdefault(field.owner, []).append(field.name)

    def differing(self, more: Mapping[str, Sequence[str]], less: Sequence[str] = ()) -> Members:
        """Return another version's. It lacks the classes in `less`, and those in `more` have just these fields."""
        return Members({owner: names for owner, names in self.by_class.items() if owner not in less} | dict(more))

    def moving(self, to: Mapping[str, str]) -> Members:
        """Return another version's, in which the fields of each of these classes belong to another."""
        return Members({to.get(owner, owner): names for owner, names in self.by_class.items()})

    def require_in(self, owner: Java) -> None:
        """Raise if this class, which is loaded already, lacks a field that is listed for it."""
        for name in self.by_class.get(str(owner.getName()), ()):
            _field(owner, name)

    def require_all(self, loader: Java) -> None:
        """Load every listed class, and raise if one is missing or lacks a field. Too slow for each start."""
        for class_name, names in self.by_class.items():
            try:
                owner = loader.loadClass(class_name)
            except jpype.JClass("java.lang.ClassNotFoundException"):
                raise MissingMemberError(class_name, names[0]) from None
            self.require_in(owner)


def private_field(instance: Java, name: str) -> Java:
    return _field(instance.getClass(), name).get(instance)


def private_static_field(java_class: Java, name: str) -> Java:
    return _field(java_class, name).get(None)


def set_private_field(instance: Java, name: str, value: object) -> None:
    _field(instance.getClass(), name).set(instance, value)


def set_private_static_field(java_class: Java, name: str, value: object) -> None:
    _field(java_class, name).set(None, value)


def private_method(instance: Java, name: str, *parameter_types: Java) -> Java:
    """Return a method that the object's own class declares, ready for `invoke`."""
    try:
        method = instance.getClass().getDeclaredMethod(name, *parameter_types)
    except jpype.JClass("java.lang.NoSuchMethodException"):
        raise MissingMemberError(str(instance.getClass().getName()), name) from None
    method.setAccessible(True)
    return method


@lru_cache(maxsize=1024)
def _field(java_class: Java, name: str) -> Java:
    """Return the nearest field of that name, in this class or in one above it."""
    owner = java_class
    while name not in (field.getName() for field in owner.getDeclaredFields()):
        owner = owner.getSuperclass()
        if owner is None:
            raise MissingMemberError(str(java_class.getName()), name)
    field = owner.getDeclaredField(name)
    field.setAccessible(True)
    return field
