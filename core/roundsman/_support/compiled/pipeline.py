"""A shorter way through numba's compiler.

numba optimises every function with a copy of all that it calls, and makes machine code of each,
so the innermost are compiled dozens of times. Here the parts stay as they were lowered, and LLVM
sees each kernel once, whole.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager

from roundsman._support.compiled.borrowing import mark_borrowed

# numba's other passes serve closures, array expressions, `with` blocks and literals.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.DeadBranchPrune,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            mark_borrowed(function, self._codegen.target_data)
            if function.name.startswith("_ZN7cpython"):  # unpacks the arguments, once a call
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _PartLibrary(_Library):
    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    def finalize(self) -> None:
        libraries = list(dict.fromkeys(self._linking_libraries))
        for library in libraries:
            if isinstance(library, _PartLibrary):
                called = dict.fromkeys(library._linking_libraries)
                libraries += [other for other in called if other not in libraries]
        module = self._final_module
        own = {function.name for function in module.functions if not function.is_declaration}
        for library in libraries:
            if isinstance(library, _PartLibrary):
                module.link_in(library._final_module, preserve=True)
        for library in libraries:
            if not isinstance(library, _PartLibrary):
                module.link_in(library._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not (function.is_declaration or function.name in own):
                function.linkage = "internal"
        self._linking_libraries.clear()
        super().finalize()

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        # Hot loops are written in vectors, so this would only cost time to compile.
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Flags(compiler.Flags):  # type: ignore[misc]
    """numba compares flags at each operator, and spends a tenth of its time on reading them."""

    _defaults = compiler.Flags().values()

    def values(self) -> Any:
        return self._defaults | self._values


class Compiler(compiler.CompilerBase):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.flags = _Flags(self.state.flags)
        return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        state = self.state
        library_class = _PartLibrary if state.flags.no_compile else _KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        passes = PassManager("nopython")
        for step in _PASSES:
            passes.add_pass(step)
        passes.finalize()
        return [passes]
