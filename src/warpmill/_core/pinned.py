"""Named tuples that compiled code is given by their address.

Numba would convert each field at every call from Python, and copy each at every call of a step.
With the hundreds of fields of a GPU, that also takes most of its time to compile.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, ClassVar, Generic, TypeVar

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from warpmill._core.hashes import hash_value

State = TypeVar("State", bound=tuple[Any, ...])


class Pinned(Generic[State]):
    """Compiled code reads `pinned.state`, and the named tuples within it, field by field.

    The other fields are arrays, records and numbers. A class's fields must keep their types.
    """

    _types: ClassVar[dict[type, "_Fields"]] = {}

    def __init__(self, state: State) -> None:
        if type(state) not in self._types:
            self._types[type(state)] = _Fields("Pinned", {"state": _type_of(state)})
        self.state, self._numba_type_ = state, self._types[type(state)]
        self._words = np.array([*_lay_out(self._numba_type_, (state,))], np.int64)
        self.address = self._words.ctypes.data


class _Fields(types.Type):
    """To compiled code, the address of the first."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        # Numba tells types apart by their names, and makes symbols of them.
        super().__init__(f"{name}_{hash_value(str(fields))[:8]}")


def _type_of(value: Any) -> Any:
    if not hasattr(type(value), "_fields"):
        return numba.typeof(value)
    fields = {name: _type_of(field) for name, field in value._asdict().items()}
    return _Fields(type(value).__name__, fields)


def _lay_out(kind: Any, value: Any) -> Iterator[int]:
    if isinstance(kind, _Fields):
        for field in zip(kind.fields.values(), value, strict=True):
            yield from _lay_out(*field)
    elif isinstance(kind, types.Array):
        yield from (value.ctypes.data, *value.shape, *value.strides)
    elif isinstance(kind, types.Record):
        yield np.frombuffer(value, np.uint8).ctypes.data
    elif kind == types.float64:
        yield int(np.float64(value).view(np.int64))
    else:
        assert isinstance(kind, types.Integer | types.Boolean), kind
        yield int(value)


def _count_words(kind: Any) -> int:
    if isinstance(kind, _Fields):
        return sum(map(_count_words, kind.fields.values()))
    return 1 + 2 * kind.ndim if isinstance(kind, types.Array) else 1


class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = _Fields

    def generic_resolve(self, owner: _Fields, name: str) -> Any:
        return owner.fields.get(name)


def _emit_field(context: Any, builder: Any, owner: _Fields, address: Any, name: str) -> Any:
    kind, earlier = owner.fields[name], takewhile(name.__ne__, owner.fields)
    first = sum(_count_words(owner.fields[each]) for each in earlier)

    def load(word: int, stored: Any = cgutils.intp_t) -> Any:
        place = cgutils.gep_inbounds(builder, address, 8 * (first + word))
        value = builder.load(builder.bitcast(place, stored.as_pointer()))
        # No store changes it, so LLVM may keep it in a register.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, _Fields):
        return cgutils.gep_inbounds(builder, address, 8 * first)
    if not isinstance(kind, types.Array):
        return load(0, context.get_value_type(kind))
    array, axes = context.make_array(kind)(context, builder), range(1, 1 + kind.ndim)
    context.populate_array(
        array,
        data=load(0, array.data.type),
        shape=[load(axis) for axis in axes],
        strides=[load(kind.ndim + axis) for axis in axes],
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    return array._getvalue()


def _unbox(_: _Fields, pinned: Any, call: Any) -> Any:
    address = call.pyapi.object_getattr_string(pinned, "address")
    pointer = call.pyapi.long_as_voidptr(address)
    call.pyapi.decref(address)
    return NativeValue(pointer)


register_model(_Fields)(models.OpaqueModel)
infer_getattr(_FieldTypes)
lower_getattr_generic(_Fields)(_emit_field)
unbox(_Fields)(_unbox)
