"""Uses the `tessera` tool as its users do. Arguments: the tool, the conformance program, the benchmarks' SPIR-V."""

import codecs
import csv
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

TOOL, CONFORMANCE, SHADERS = (Path(argument).absolute() for argument in sys.argv[1:4])
SAXPY = SHADERS / "saxpy.spv"
ROOT = Path(__file__).resolve().parents[2]


class ToolTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def file(self, name: str, contents: bytes) -> Path:
        (self.directory / name).write_bytes(contents)
        return self.directory / name

    def tessera(self, *arguments: str | Path, status: int = 0, **variables: str) -> str:
        """Returns stdout and stderr together."""
        done = subprocess.run(
            [TOOL, *arguments], env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout


class CommandLine(ToolTest):
    def test_mistakes_are_named(self) -> None:
        self.assertIn("--bogus", self.tessera("info", "--bogus", status=2))
        self.assertIn("avx512", self.tessera("compile", SAXPY, "--target", "arm", status=2))
        self.assertIn("sweep", self.tessera(status=2))

    def test_manual_has_every_option_and_variable(self) -> None:
        manual = (ROOT / "docs/tessera.1").read_text(encoding="utf-8").replace("\\-", "-")
        helps = "".join(self.tessera(command, "--help") for command in ["info", "compile", "bench", "sweep"])
        settings = (ROOT / "src/device/settings.cpp").read_text(encoding="utf-8")
        for name in {*re.findall(r"--[a-z-]+", helps), *re.findall(r"TESSERA_[A-Z_]+", settings)}:
            self.assertIn(name, manual)

    def test_info_describes_the_device(self) -> None:
        self.assertRegex(self.tessera("info"), r"(?s)Tessera CPU.*4 to 128.*f16 x f16 \+ f32 +16x16x16")

    def test_a_missing_driver_is_explained(self) -> None:
        self.assertIn(
            "VK_DRIVER_FILES", self.tessera("info", status=1, VK_DRIVER_FILES=str(self.directory / "no.json"))
        )


class Compile(ToolTest):
    def test_every_target_prints_its_assembly(self) -> None:
        for target, instruction in {"avx512": "zmm", "avx2": "ymm", "sm90": "FFMA"}.items():
            self.assertIn(instruction, self.tessera("compile", SAXPY, "--target", target, "--asm"))

    def test_writes_an_elf_module(self) -> None:
        self.tessera("compile", SAXPY, "-t", "SM90", "-o", self.directory / "out")
        self.assertEqual((self.directory / "out").read_bytes()[:4], b"\x7fELF")

    def test_specializes(self) -> None:
        shader = SHADERS / "gemm_workgroup_f16.spv"
        self.assertIn("64, 32, accumulator", self.tessera("compile", shader, "-s", "0=128,1=64,2=32", "-p", "read"))
        self.assertIn("'1=wide'", self.tessera("compile", shader, "-s", "1=wide", status=1))

    def test_reads_back_its_ir_with_any_line_ends(self) -> None:
        text = self.tessera("compile", SAXPY, "--print-after", "read").rpartition(str(SAXPY))[0]
        clean = self.file("clean.ir", text.encode())
        windows = self.file("windows.ir", codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
        listings = [self.tessera("compile", path, "--asm").partition(str(path))[0] for path in (clean, windows)]
        self.assertEqual(listings[0], listings[1])

    def test_names_the_file_and_the_cause(self) -> None:
        for contents, cause in [
            (b"", "empty"),
            (b"#version 460\nvoid main() {}\n", "GLSL"),
            (b"OpMemoryModel Logical GLSL450", "spirv-as"),
            (b"something else", "not SPIR-V"),
            (SAXPY.read_bytes()[:-1], "cut short"),
        ]:
            self.assertRegex(self.tessera("compile", self.file("bad.spv", contents), status=1), f"bad.spv: .*{cause}")
        self.assertRegex(self.tessera("compile", "absent.spv", status=1), "absent.spv: No such file")
        self.assertRegex(self.tessera("compile", SAXPY, "--entry", "start", status=1), "saxpy.spv: .*start")
        self.assertRegex(self.tessera("compile", SAXPY, "-p", "polish", status=1), "'polish'.*inline-calls")


class Bench(ToolTest):
    def test_every_kernel_is_right_and_draws_no_report(self) -> None:
        patterns = ["small", "latency", "gemm.[sd]*.128", "gemm.*[nt].200", "gemm.*[nt].256"]
        for check in "01":
            output = self.tessera("bench", *patterns, "--all", "--seconds", "0", "--csv", TESSERA_CHECK=check)
            self.assertNotIn("tessera:", output)
            self.assertEqual({row["status"] for row in csv.DictReader(output.splitlines())}, {"measured"})

    def test_compares_with_a_peer(self) -> None:
        output = self.tessera("bench", "saxpy.small", "--seconds", "0", "--against", os.environ["VK_DRIVER_FILES"])
        self.assertRegex(output, r"kernel +1 +\d+\.\d+x")

    def test_its_csv_can_be_charted(self) -> None:
        table = self.tessera("bench", "saxpy.small", "latency.submit", "--seconds", "0", "--csv")
        chart = subprocess.run([ROOT / "bin/chart"], input=table, capture_output=True, text=True, check=True)
        labels = "".join(ElementTree.fromstring(chart.stdout).itertext())
        self.assertRegex(labels, r"Tessera CPU.*\s+kernel.saxpy.small\s+[\d.]+ .B/s\s+$")

    def test_refuses_a_pattern_that_matches_nothing(self) -> None:
        self.assertIn("'nonesuch'", self.tessera("bench", "nonesuch", status=1))


class Profiles(ToolTest):
    def info(self, profile: bytes) -> str:
        return self.tessera("info", TESSERA_PROFILE=str(self.file("gpu.json", profile)))

    def test_built_in_ones_load_without_a_message(self) -> None:
        for path in (ROOT / "src/device/profiles").glob("*.json"):
            output = self.tessera("info", TESSERA_PROFILE=path.stem + (":5" if path.stem == "scrambled" else ""))
            self.assertIn(f"as {path.stem}", output)
            self.assertNotIn("tessera:", output)

    def test_a_file_is_read_with_any_line_ends(self) -> None:
        output = self.info(codecs.BOM_UTF8 + b'{\r\n"subgroup_size": 16,\r\n"shared_memory": 8192\r\n}\r\n')
        self.assertRegex(output, r"(?s)16 \(16 to 16\).* 8 KiB")

    def test_mistakes_are_placed(self) -> None:
        layout = b'{"layouts": [{"use": ["a"], "bits": [16], "invocation": "%s", "element": "c0"}]}'
        for profile, message in [
            (b'{\n"subgroup_size": }', "line 2, column 18"),
            (b"[]", "must be an object"),
            (b'{"subgroup_sise": 8}', "unknown key, 'subgroup_sise'"),
            (b'{"subgroup_size": 24}', "subgroup_size must be a power of two"),
            (b'{"matrices": [{"types": ["f16 f16 f32", "f16 f16 f64"], "shapes": ["8x8x8"]}]}', "matrices[0].types[1]"),
            (b'{"matrices": [{"types": [], "shapes": ["8x8"]}]}', "matrices[0].shapes[0]"),
            (layout % b"r0 c0", "layouts[0].element uses c0 a second time"),
            (layout % b"r0 r2", "layouts[0] skips a bit"),
            (b'{"withheld": ["shaderFlaot64"]}', "'shaderFlaot64'"),
        ]:
            self.assertIn(message, self.info(profile))

    def test_an_unknown_name_lists_the_known(self) -> None:
        self.assertRegex(self.tessera("info", TESSERA_PROFILE="voodoo"), "TESSERA_PROFILE.*voodoo.*amd-rdna3")

    def test_a_seed_is_printed(self) -> None:
        self.assertRegex(self.tessera("info", TESSERA_PROFILE="scrambled"), r"TESSERA_PROFILE=scrambled:\d+")


class Sweep(ToolTest):
    def sweep(self, options: str, *command: str | Path, status: int = 0) -> str:
        return self.tessera("sweep", *shlex.split(options), "--", *command, status=status)

    def test_counts_what_ran(self) -> None:
        output = self.sweep("-p nvidia,mobile", TOOL, "bench", "gemm.direct.f16.128", "--seconds", "0")
        # Two runs of 16 subgroups. Each makes 8 steps of 4 loads and 4 multiplies, and 4 stores.
        self.assertRegex(output, rf"nvidia +32 +passed +0 +2 +{2 * 16 * (8 * 8 + 4)}\n")
        self.assertRegex(output, r"mobile +64 +nothing ran +0 +0 +0\n")

    def test_a_finding_fails_it(self) -> None:
        junit = self.directory / "junit.xml"
        case = "--gtest_filter=checks.out_of_bounds.private_array"
        output = self.sweep(f"-p nvidia --junit '{junit}'", CONFORMANCE, case, "--no-validation", status=1)
        self.assertRegex(output, r"(?s)out of bounds at shader.comp:3.*FAILED \(findings\) +1")
        self.assertIn("TESSERA_CHECK=1 TESSERA_PROFILE=nvidia TESSERA_SUBGROUP_SIZE=32 ", output)
        self.assertIn("'window'", ElementTree.parse(junit).findtext("testcase/failure", ""))

    def test_the_reproducer_fails_in_the_same_way(self) -> None:
        script = 'echo "it\'s <$TESSERA_SUBGROUP_SIZE>"; [ $TESSERA_SUBGROUP_SIZE != 64 ] || exit 3'
        output = self.sweep("-p amd-rdna4", "sh", "-c", script, status=1)
        self.assertRegex(output, r"(?s)it's <64>.*amd-rdna4 +64 +FAILED \(exit status 3\)")
        self.assertEqual(subprocess.run(output.splitlines()[-1], shell=True, capture_output=True).returncode, 3)

    def test_covers_every_profile_and_notices_idleness(self) -> None:
        self.assertRegex(self.sweep("--seed 9", "true", status=1), r"(?s)\[25/25\] scrambled:9.*nothing was tested")
        self.sweep("--allow-idle -p cpu --subgroup-size 4", "true")

    def test_stops_a_command_that_hangs(self) -> None:
        self.assertIn("timed out", self.sweep("-p nvidia --timeout 0.1", "sleep", "60", status=1))

    def test_mistakes_are_named(self) -> None:
        self.assertIn("cannot run nonesuch", self.sweep("", "nonesuch", status=1))
        self.assertIn("--profile voodoo", self.sweep("-p voodoo", "true", status=1))


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])
