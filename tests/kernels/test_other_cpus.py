"""The kernels of CPUs that this machine is not, under qemu or SIMDe.

Models are held to LiteRT's reference kernels, as the host is in tests/runtime/test_corpus.py.
`pytest tests/kernels -m ""` runs the whole corpus on every CPU.
"""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from edgeconv.parity.targets import open_target
from tests.support import reference
from tests.support.builds import CLANG, ROOT, build, build_x86, need, output_of
from tests.support.corpus import NAMES, Case

#: qemu's name for a CPU: its architecture, and the sets beyond scalar that it must be given.
CPUS = {
    "cortex-a53": ("aarch64", ["neon"]),
    "cortex-a76": ("aarch64", ["neon", "dotprod"]),
    "max": ("aarch64", ["neon", "dotprod", "i8mm"]),
    "cortex-a7": ("arm", ["neon"]),
    "qemu64": ("x86_64", []),
    "Nehalem": ("x86_64", []),
    "Haswell": ("x86_64", ["avx2"]),
}
#: qemu lacks most little cores, so others take their identity registers.
A55, A510 = "cortex-a76,midr=0x412fd050", "max,midr=0x411fd461"
#: qemu has none of these, so they run as AVX2 code.
EMULATED_SETS = ["avxvnni", "avx512", "avx512vnni"]
SMALL = [
    "arm_ds_cnn_s_16x8",
    "microwakeword_okay_nabu_int8",
    "mlperf_ad01_int8",
    "mlperf_kws_int8",
    "mlperf_resnet8_f32",
    "mlperf_resnet8_int8",
    "mlperf_vww_int8",
    "tflm_micro_speech_int8",
    "tflm_mnist_lstm_int8",
    "tflm_seanet_conv_layer_16x8",
]
MODELS = [pytest.param(name, marks=[] if name in SMALL else pytest.mark.sweep) for name in NAMES]
TIMEOUT = 1200

# One process, since the builds come first and a second process would only wait for them.
pytestmark = pytest.mark.xdist_group("other-cpus")


def program(cpu):
    architecture = CPUS[cpu][0]
    need(f"qemu-{architecture}")
    if architecture == "x86_64":
        return build_x86() / "edgeconv-run"
    return build("armv7" if architecture == "arm" else "aarch64") / "edgeconv-run"


def self_test(*command):
    """The sets that it covered."""
    text = output_of(*command, "--self-test")
    assert text.endswith("self-test passed\n")
    return re.findall(r"^isa: (\w+)", text, re.MULTILINE)


@functools.cache
def example(corpus, name):
    """A file, its inputs and its outputs. Some inner tensors join those, which may be saturated."""
    case = Case(corpus, name, graph=0, seed=0)
    tensors = sorted({*case.outputs, *case.computed[::5]})
    return case.with_outputs(tensors), case.runs[0], {x: case.expected[0][x] for x in tensors}


def check_model(corpus, name, cpu, runner, isa):
    content, feeds, expected = example(corpus, name)
    with open_target(f"qemu:{cpu}", runner, TIMEOUT) as target:
        outputs = target.run(content, feeds)
    assert target.isa == isa
    for actual, (index, value) in zip(outputs, expected.items(), strict=True):
        reference.assert_match(actual, value, where=f"tensor {index}")


@pytest.fixture(autouse=True)
def _uncapped(monkeypatch):
    monkeypatch.delenv("EDGECONV_ISA", raising=False)


@pytest.mark.parametrize("cpu", CPUS)
def test_every_kernel_agrees_with_the_portable_one(cpu):
    architecture, sets = CPUS[cpu]
    assert self_test(f"qemu-{architecture}", "-cpu", cpu, program(cpu)) == ["scalar", *sets]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_reference_result(corpus, name, cpu):
    check_model(corpus, name, cpu, program(cpu), ["scalar", *CPUS[cpu][1]][-1])


@pytest.mark.parametrize(
    ("cpu", "kind"),
    [
        ("cortex-a53", "cortex-a53"),
        ("cortex-a53,midr=0x51af8014", "cortex-a53"),  # Kryo 260 Silver
        ("cortex-a72,midr=0x51af8002", "out-of-order"),  # Kryo 260 Gold
        ("cortex-a72", "out-of-order"),
        (A55, "cortex-a55"),
        (A510, "cortex-a510"),
    ],
)
def test_a_core_is_known_by_its_identity_register(cpu, kind):
    command = ["qemu-aarch64", "-cpu", cpu, program("max"), "--self-test"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first_line = process.stdout.readline()
        process.kill()  # The self-test runs every schedule on any core, and has its own test.
    assert first_line == f"core: {kind}\n"


@pytest.mark.parametrize(("cpu", "isa"), [(A55, "dotprod"), (A510, "i8mm")])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_reference_result_on_a_little_core(corpus, name, cpu, isa):
    check_model(corpus, name, cpu, program("max"), isa)


def test_clang_takes_the_arm_kernels():
    """It builds for Android and Apple, and its intrinsics are macros where gcc's are functions."""
    need(CLANG, "aarch64-linux-gnu-gcc")
    folder = ROOT / "kernels_c"
    flags = ["--target=aarch64-linux-gnu", "-march=armv8.2-a+dotprod+fp16+i8mm", "-O2", "-Wall"]
    flags += ["-Werror", "-fsyntax-only", f"-I{folder}", f"-I{folder}/include"]
    assert output_of(CLANG, *flags, *folder.glob("micro/arm/*.c")) == ""


def test_a_32_bit_cpu_without_neon_gets_the_portable_kernels(corpus):
    check_model(corpus, "mlperf_kws_int8", "cortex-a7,neon=off", program("cortex-a7"), "scalar")


def test_every_emulated_kernel_agrees_with_the_portable_one():
    need("qemu-x86_64")
    has_avx2 = "avx2" in Path("/proc/cpuinfo").read_text().split()
    emulator = [] if has_avx2 else ["qemu-x86_64", "-cpu", "Haswell"]
    runner = build_x86(emulated=True) / "edgeconv-run"
    assert self_test(*emulator, runner) == ["scalar", "avx2", *EMULATED_SETS]


@pytest.mark.parametrize("isa", EMULATED_SETS)
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_reference_result_on_emulated_kernels(corpus, monkeypatch, name, isa):
    need("qemu-x86_64")
    monkeypatch.setenv("EDGECONV_ISA", isa)
    check_model(corpus, name, "Haswell", build_x86(emulated=True) / "edgeconv-run", isa)
