"""Runs a small convolutional network in ncnn on Vulkan, and compares with ncnn's CPU path."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

# Wide enough for ncnn's Winograd and im2col paths, which use cooperative matrices.
NETWORK = """7767517
10 11
Input input 0 1 image
Convolution c1 1 1 image a 0=32 1=3 4=1 5=1 6=864 9=1
Split split 1 2 a a0 a1
Convolution c2 1 1 a0 b 0=32 1=3 4=1 5=1 6=9216 9=1
BinaryOp add 2 1 a1 b c 0=0
Pooling pool 1 1 c d 0=0 1=2 2=2
Convolution c3 1 1 d e 0=64 1=1 5=1 6=2048 9=1
Convolution c4 1 1 e f 0=64 1=3 3=2 4=1 5=1 6=36864 9=1
Pooling mean 1 1 f g 0=1 4=1
InnerProduct dense 1 1 g scores 0=16 1=1 2=1024
"""
LAYERS = [(864, 32), (9216, 32), (2048, 64), (36864, 64), (1024, 16)]  # weights and outputs


def infer(folder: Path, image: Any, vulkan: bool, half: bool) -> Any:
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = vulkan
        net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = half
        net.load_param(str(folder / "net.param"))
        net.load_model(str(folder / "net.bin"))
        with net.create_extractor() as extractor:
            extractor.input("image", ncnn.Mat(image).clone())
            return np.array(extractor.extract("scores")[1])


def main() -> int:
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn found no Vulkan device")
    random = np.random.default_rng(1)
    image = random.normal(size=(3, 32, 32)).astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "net.param").write_text(NETWORK, encoding="utf-8")
        with (folder / "net.bin").open("wb") as model:
            for weights, outputs in LAYERS:
                model.write(bytes(4))  # the tag for raw 32-bit floats
                model.write(
                    random.normal(0, (outputs / weights) ** 0.5, weights + outputs).astype(np.float32).tobytes()
                )
        expected = infer(folder, image, vulkan=False, half=False)
        failed = False
        for half, tolerance in [(False, 1e-4), (True, 2e-2)]:
            error = np.abs(infer(folder, image, vulkan=True, half=half) - expected).max() / np.abs(expected).max()
            print(f"ncnn {ncnn.__version__}, {'f16' if half else 'f32'}: relative error {error:.1e}")
            failed |= not error <= tolerance
    ncnn.destroy_gpu_instance()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
