"""Numba's compiler, without the steps whose results kernels never use.

Numba optimises each function together with all that it calls, and makes machine code of it. A kernel then does both
again for its own copies of those functions. So here only kernels are optimised as a whole, and only they get code.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """They are about to be optimised together."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """In one round. Numba's first is for reference counts, which kernels do not have."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Each alone, so that the copies in their callers are small. Numba would run the passes on declarations too."""
        super()._optimize_functions(module)
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        """Keep the functions for callers to link in, and leave none to make code of."""
        self._shared_module = self._final_module.clone()
        for function in self.get_defined_functions():
            self._shared_module.get_function(function.name).linkage = "linkonce_odr"
            function.linkage = "available_externally"


class KernelCompiler(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    library_class = _HelperLibrary
