"""Numba's compiler, cut down to loops that allocate nothing.

Numba optimises every function with all that it calls, and makes machine code of each. Here that is
done once, for the *loop* that Python calls; the *steps* below it are only translated.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core import caching, codegen, compiler, compiler_machinery, ir, typed_passes, types
from numba.core.imputils import lower_constant
from numba.core.types.containers import BaseTuple, Tuple
from numba.core.types.misc import unliteral
from numba.extending import models, register_model

# They serve closures, `with` and expressions of whole arrays.
_NEEDLESS_PASSES = {"inline_closure_likes", "with_lifting", "nopython_rewrites"}

# LLVM would turn a loop's `min` and `max` into branches, which the host then cannot predict.
llvm.set_option("", "-x86-cmov-converter=false")


class _StepLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _linking_libraries: list[Any]
    is_called: bool  # and not inlined

    def add_ir_module(self, module: Any) -> None:
        # Before it is parsed: llvmlite 0.45 would then put the attribute on the return value.
        for function in module.functions:
            if self.is_called and not function.is_declaration:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def add_linking_library(self, library: Any) -> None:
        """With all below it, which a step leaves to its loop to link."""
        below = library._linking_libraries if isinstance(library, _StepLibrary) else ()
        self._linking_libraries = [*dict.fromkeys([*self._linking_libraries, library, *below])]

    def _optimize_functions(self, module: Any) -> None:
        """Only what makes it smaller, before it is copied into its callers."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def finalize(self) -> None:
        self._finalized, self._shared_module = True, self._final_module.clone()
        # Numba looks for the step's variables in memory, but its code need not be there.
        for function in self.get_defined_functions():
            function.linkage = "available_externally"
        self._codegen._add_module(self._final_module)


class _LoopLibrary(_StepLibrary):
    def finalize(self) -> None:
        self._entries = {function.name for function in self.get_defined_functions()}
        codegen.JITCodeLibrary.finalize(self)

    def _optimize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.name not in self._entries:
                function.linkage = "internal"
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        # These would double the code, and make it no faster.
        tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """The cache keeps this beside the machine code. No loop is linked, so names are enough."""
        stubs = (f'define void @"{name}"() {{ ret void }}' for name in self._entries)
        return llvm.parse_assembly("\n".join(stubs))


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndexes(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Only a constant index may be negative, which spares all others a test."""

    _name = "unsigned_indexes"

    def __init__(self) -> None:  # Numba declares it abstract
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.calltypes = dict(state.calltypes)  # Numba's own refuses a new value
        for step, call in state.calltypes.items():
            indexes = isinstance(step, ir.SetItem) or getattr(step, "op", "") == "getitem"
            if indexes and isinstance(call.args[0], types.Array):
                array, index, *value = call.args
                state.calltypes[step] = call.replace(args=(array, _unsigned(index), *value))
        return True


def _unsigned(index: Any) -> Any:
    if isinstance(index, BaseTuple):
        return Tuple([*map(_unsigned, index)])
    return types.uintp if isinstance(index, types.Integer) else index


class Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        state = self.state
        library = _StepLibrary if state.flags.no_cpython_wrapper else _LoopLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.is_called = library is _StepLibrary and not state.flags.forceinline
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            each for each in pipeline.passes if each[0].name() not in _NEEDLESS_PASSES
        ]
        pipeline.add_pass_after(_UnsignedIndexes, typed_passes.NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]


class Step(types.Dispatcher):
    """The type of a step, in the code that calls it."""

    def get_call_type(self, context: Any, arguments: Any, named: Any) -> Any:
        """Numba would compile it anew for each constant that it is given."""
        return super().get_call_type(context, tuple(map(unliteral, arguments)), named)


class Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile, SciPy included."""
        return self._load_overload(signature, context)


register_model(Step)(models.OpaqueModel)
lower_constant(Step)(lambda context, *_: context.get_dummy_value())
