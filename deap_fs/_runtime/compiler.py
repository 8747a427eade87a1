"""Numba's compiler, set up to do each piece of work once.

By default a function is optimised and turned into machine code by itself, and then again within
each of its callers, all the way up. Here a helper stays plain LLVM code until it is linked into a
kernel. Only this module depends on the inside of Numba's compiler, and it changes nothing for other
users of Numba.
"""

import copy
import gc
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, registry, targetconfig

# These passes serve closures, `with`, array expressions and other things that no kernel uses.
_UNUSED_PASSES = {
    "LiteralPropagation",
    "find_literally",
    "inline_closure_likes",
    "inline_inlinables",
    "inline_overloads",
    "literal_unroll",
    "make_function_op_code_to_jit_function",
    "nopython_rewrites",
    "with_lifting",
}


class _Library(codegen.JITCodeLibrary):
    """LLVM code, without Numba's first pass over each function."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout


class _HelperLibrary(_Library):
    """Code that is only ever linked into its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(_Library):
    """A kernel with all its helpers."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                # LLVM may then drop a helper's unused arguments, and fold in the constant ones.
                function.linkage = binding.Linkage.internal
        options = binding.create_pipeline_tuning_options(speed_level=3)
        # The hot loops are unrolled in the source. Unrolling others only makes more to compile.
        options.loop_unrolling = False
        options.loop_vectorization = options.loop_interleaving = True
        passes = binding.create_pass_builder(self._codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.typingctx = _with_cache(self.state.typingctx)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _UNUSED_PASSES]
        return [pipeline]


class _HelperCompiler(_Compiler):
    def define_pipelines(self) -> Any:
        # Numba compiles `min` and its like anew for each set of flags. It has noted the kernel's
        # flags by now, so changing them here causes no second version.
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


class KernelCompiler(_Compiler):
    """Compiles a function that Python calls."""

    def compile_extra(self, func: Any) -> Any:
        """Compile with the garbage collector paused, as it would take a tenth of the time."""
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


def compile_helper(function: Callable[..., Any], arguments: tuple) -> Any:
    """Compile a function for some types, with the options of the kernel that is being compiled."""
    typing, target = registry.cpu_target.typing_context, registry.cpu_target.target_context
    library = _HelperLibrary(target.codegen(), function.__qualname__)
    flags = targetconfig.ConfigStack().top().copy()
    pipeline = _HelperCompiler(typing, target, library, arguments, None, flags, {})
    return pipeline.compile_extra(function)


@cache
def _with_cache(typing: Any) -> Any:
    """Return a copy of a typing context that resolves each kind of call only once.

    Numba tries dozens of overloads for every index and operator, in each round of type inference.
    """
    own = copy.copy(typing)
    resolve, known = own.resolve_function_type, {}

    def resolve_once(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or isinstance(function, str):  # These calls pass values as well as types.
            return resolve(function, arguments, keywords)
        key = function, *arguments
        if key not in known:
            known[key] = resolve(function, arguments, keywords)
        return known[key]

    own.resolve_function_type = resolve_once
    return own
