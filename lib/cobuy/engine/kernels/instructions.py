"""Instructions of the processor that Numba does not offer, for use in kernels."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils

_intrinsic: Callable[..., Callable[..., Any]] = numba.extending.intrinsic


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        read, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep_close, is_data])

    return numba.void(array, index), generate


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of a word's lowest bit that is set."""
    return word(word), lambda _, builder, __, arguments: builder.cttz(arguments[0], cgutils.false_bit)


@_intrinsic
def bit_count(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
