"""Builds for other systems, run under qemu and Wine where that is possible.

docs/platforms.md names what the sweep needs beside CI's packages.
"""

import os
import subprocess
import sys
import zipfile

import pytest

from release import aar, presets, wheels
from tests.packaging.test_install import CLEAN, check_converts_and_runs, check_runs, install, uv
from tests.support.builds import ROOT, _build, need, output_of

pytestmark = pytest.mark.xdist_group("platforms")


def wheel_for(preset, folder, name="edgeconv_runtime", platform=0):
    wheels.build_wheels([preset], folder)
    return next(folder.glob(f"{name}-*-{wheels.PLATFORMS[preset][1][platform]}.whl"))


def check_tool(command, case, folder, **options):
    """Returns the device report."""
    (folder / "modèle.tflite").write_bytes(case.model.read_bytes())
    (folder / "in").write_bytes(case.input.read_bytes())
    flags = ["--graph=modèle.tflite", "--num_threads=3", "--num_runs=2", "--run_delay=0.01"]
    flags += ["--input_layer=x", "--input_layer_value_files=x:in", "--output_filepath=out"]
    output_of(*command, *flags, cwd=folder, **options)
    assert (folder / "out").read_bytes() == case.expected
    return output_of(*command, "--self-test", **options).partition("Device report")[2]


@pytest.mark.sweep
@pytest.mark.parametrize(("cpu", "sets"), [("arm1176", "scalar"), ("cortex-a7", "scalar neon")])
def test_one_armv6_program_passes_on_a_pi_zero_and_uses_neon(case, tmp_path, cpu, sets):
    need("qemu-arm")
    command = "qemu-arm", "-cpu", cpu, presets.build("armv6", "edgeconv-run") / "edgeconv-run"
    assert f"instruction sets: {sets}\n" in check_tool(command, case, tmp_path)


@pytest.mark.sweep
def test_gcc_links_with_the_flags_of_32_bit_raspberry_pi_os():
    need("arm-linux-gnueabihf-gcc")
    folder = _build("raspbian", "armv7", {"CMAKE_C_FLAGS": "-march=armv6 -mfpu=vfp -marm"})
    assert "__atomic" not in output_of("readelf", "-W", "--dyn-syms", folder / "libedgeconv.so")


@pytest.mark.sweep
@pytest.mark.parametrize("preset", ["linux-x86_64", "linux-aarch64", "linux-arm"])
def test_auditwheel_accepts_the_tag(preset, tmp_path):
    text = output_of(sys.executable, "-m", "auditwheel", "show", wheel_for(preset, tmp_path))
    assert f'platform tag: "{wheels.PLATFORMS[preset][1][0]}"' in " ".join(text.split())


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("preset", "system", "emulator"),
    [
        ("linux-aarch64", "arm64", "qemu-aarch64 -cpu cortex-a76"),
        ("linux-arm", "armhf", "qemu-arm -cpu cortex-a7"),
    ],
)
def test_an_arm_wheel_installs_and_runs_under_qemu(corpus, tmp_path, preset, system, emulator):
    need(emulator.split()[0], "apt-get")
    root = ROOT / f"build/{system}-python-with-numpy"
    output_of(ROOT / ".ci/arm-python", system, root, "python3-numpy", "python3-pip")
    folders = ":".join(map(str, [*root.glob("usr/lib/*/blas"), *root.glob("usr/lib/*/lapack")]))
    python = (
        *emulator.split(),
        "-E",
        f"LD_LIBRARY_PATH={folders}",
        "-L",
        root,
        root / "usr/bin/python3",
    )
    flags = "--no-index", "--no-deps", "--no-compile", "--target", tmp_path / "site"
    output_of(*python, "-m", "pip", "install", *flags, wheel_for(preset, tmp_path))
    machine = check_runs(python, corpus, tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert machine in ("aarch64", "armv7l")


@pytest.mark.sweep
@pytest.mark.parametrize("numpy", ["numpy==1.21.0", "numpy"])
def test_the_runtime_needs_only_numpy_and_python_3_9(corpus, tmp_path, numpy):
    need("python3.9")
    python = tmp_path / "venv/bin/python"
    uv("venv", "--no-python-downloads", "--python", "python3.9", tmp_path / "venv")
    uv("pip", "install", "-p", python, wheel_for(f"linux-{os.uname().machine}", tmp_path), numpy)
    assert len(uv("pip", "freeze", "-p", python).splitlines()) == 2
    check_runs([python, "-Werror"], corpus, tmp_path)
    (tmp_path / "app.py").write_text("from tflite_runtime.interpreter import Interpreter")
    output_of(python, "-I", "-m", "edgeconv.interpreter", "app.py", cwd=tmp_path)


@pytest.mark.sweep
def test_the_full_portable_wheel_converts_and_runs(tmp_path):
    wheel = wheel_for(f"linux-{os.uname().machine}", tmp_path, "edgeconv")
    check_converts_and_runs(install(tmp_path, wheel), tmp_path)


@pytest.fixture
def wine(tmp_path_factory):
    """The environment of a Windows outside the checkout: an sdist would follow its link to /."""
    need("wine", "wineserver")
    prefix = tmp_path_factory.mktemp("wine")
    variables = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    variables = CLEAN | variables | {"WINEDLLOVERRIDES": "mscoree,mshtml="}
    yield variables
    subprocess.run(["wineserver", "-w"], env=variables)


@pytest.mark.sweep
def test_windows_passes_its_self_test_and_runs_a_model_under_wine(case, tmp_path, wine):
    program = presets.build("windows", "edgeconv-run") / "edgeconv-run.exe"
    assert "system: Windows" in check_tool(["wine", program], case, tmp_path, env=wine)


@pytest.mark.sweep
def test_the_windows_wheel_converts_and_runs_under_wine(corpus, tmp_path, wine):
    need("micromamba")
    if not (root := ROOT / "build/windows-python").exists():
        source = "--platform", "win-64", "-c", "conda-forge"
        output_of("micromamba", "create", "-qy", "-p", root, *source, "python=3.11")
    target = (
        "--python-platform",
        "windows",
        "--python-version",
        "3.11",
        "--target",
        tmp_path / "site",
    )
    older = "numpy<2", "pydantic<2.7"  # Later ones call functions that Wine 8 lacks.
    uv("pip", "install", *target, wheel_for("windows", tmp_path, "edgeconv"), *older)
    python, wine = ("wine", root / "python.exe"), wine | {"PYTHONPATH": "site"}
    assert check_runs(python, corpus, tmp_path, **wine) == "AMD64"
    script = """if True:
        from edgeconv.cli import main
        from edgeconv.oracles.worker import worker_for
        assert worker_for([]).call(bytes.upper, b"a\\r\\n\\x1a", timeout=60) == b"A\\r\\n\\x1a"
        main()
    """
    arguments = "convert", ROOT / "examples/digits.onnx", "-o", "digits.tflite"
    output_of(*python, "-c", script, *arguments, cwd=tmp_path, env=wine, stdin=subprocess.PIPE)
    assert (tmp_path / "digits.tflite").stat().st_size > 10_000


@pytest.mark.sweep
@pytest.mark.parametrize("preset", ["macos-arm64", "macos-x86_64", "windows"])
def test_a_wheel_that_cannot_run_here_has_the_released_names(preset, tmp_path):
    with zipfile.ZipFile(wheel_for(preset, tmp_path)) as wheel:
        library = wheel.read(f"edgeconv/interpreter/{wheels.PLATFORMS[preset][0]}")
    names = (ROOT / "tests/device/released_symbols.txt").read_bytes().split()
    assert [name for name in names if name + b"\0" not in library] == []


def test_the_aar_has_what_gradle_looks_for(tmp_path):
    need("javac", "jar")
    (library := tmp_path / "library").touch()
    aar.pack(dict.fromkeys(aar.PRESETS, library), tmp_path / "edgeconv.aar")
    with zipfile.ZipFile(tmp_path / "edgeconv.aar") as archive:
        names = set(archive.namelist())
        classes = zipfile.ZipFile(archive.open("classes.jar")).namelist()
    assert {"AndroidManifest.xml", "proguard.txt", "jni/armeabi-v7a/libedgeconv_jni.so"} < names
    assert {"edgeconv/Native.class", "org/tensorflow/lite/Interpreter.class"} < set(classes)
