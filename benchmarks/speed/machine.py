"""What the benchmark runs on."""

import platform
import subprocess
import tempfile
from pathlib import Path


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    name = fields.get("model name") or fields.get("Model") or platform.machine()
    # A virtual machine often hides the model's name, but not its number.
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def core_limits(isa: str) -> dict[str, float]:
    """One core's multiply-adds per second by suite; empty where limit.c does not apply."""
    if not isa.startswith("avx"):
        return {}
    caps = {
        "avx2": ["-mno-avx512f", "-mno-avxvnni"],
        "avxvnni": ["-mno-avx512f"],
        "avx512": ["-mno-avx512vnni", "-mno-avxvnni"],
    }
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "limit"
        source = Path(__file__).with_name("limit.c")
        flags = ["-O1", "-march=native", *caps.get(isa, [])]
        subprocess.run(["cc", *flags, "-o", program, source], check=True)
        rates = subprocess.check_output([program], text=True).split()
    return dict(zip(["float", "integer"], map(float, rates), strict=True))
