"""Compiles a matmul and a two-layer classifier with IREE for vulkan-spirv, runs them, and compares with numpy."""

import sys
from typing import Any

import iree.compiler
import iree.runtime
import numpy as np


def matmul(name: str, a: str, b: str, m: int, k: int, n: int, element: str = "f32") -> str:
    result = f"tensor<{m}x{n}xf32>"
    return f"""
      %{name}_zero = arith.constant dense<0.0> : {result}
      %{name} = linalg.matmul ins(%{a}, %{b} : tensor<{m}x{k}x{element}>, tensor<{k}x{n}x{element}>)
                              outs(%{name}_zero : {result}) -> {result}"""


MODULE = f"""
    func.func @multiply(%a: tensor<128x256xf16>, %b: tensor<256x64xf16>) -> tensor<128x64xf32> {{
      {matmul("c", "a", "b", 128, 256, 64, "f16")}
      return %c : tensor<128x64xf32>
    }}
    func.func @classify(%x: tensor<9x100xf32>, %v: tensor<100x64xf32>, %w: tensor<64x12xf32>) -> tensor<9x12xf32> {{
      {matmul("hidden", "x", "v", 9, 100, 64)}
      %active = math.tanh %hidden : tensor<9x64xf32>
      {matmul("scores", "active", "w", 9, 64, 12)}
      %p = math.exp %scores : tensor<9x12xf32>
      return %p : tensor<9x12xf32>
    }}"""


def classify(x: Any, v: Any, w: Any) -> Any:
    return np.exp(np.tanh(x @ v) @ w)


def main() -> int:
    random = np.random.default_rng(1)
    a, b = (random.normal(size=shape).astype(np.float16) for shape in [(128, 256), (256, 64)])
    x, v, w = (random.normal(0, 0.3, shape).astype(np.float32) for shape in [(9, 100), (100, 64), (64, 12)])
    failed = False
    # IREE tunes for a named GPU; these two have f16, cooperative matrices, and subgroups of 32 and of 64.
    for target in ["ampere", "rdna3"]:
        code = iree.compiler.compile_str(
            MODULE, target_backends=["vulkan-spirv"], extra_args=[f"--iree-vulkan-target={target}"]
        )
        module = iree.runtime.load_vm_flatbuffer(code, driver="vulkan")
        for name, actual, expected in [
            ("matmul", module.multiply(a, b), a.astype(np.float32) @ b.astype(np.float32)),
            ("classifier", module.classify(x, v, w), classify(x, v, w)),
        ]:
            error = np.abs(actual.to_host() - expected).max() / np.abs(expected).max()
            print(f"IREE, {target}, {name}: relative error {error:.1e}")
            failed |= not error <= 1e-4
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
