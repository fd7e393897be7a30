"""The systems that have a wheel."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    platform: str
    """The wheel's platform tag."""
    triple: str
    """Zig's name for it, with the oldest version of the system or its C library that is served."""
    system: str
    """CMake's name for it."""

    @property
    def processor(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def libraries(self) -> set[str]:
        instruction_sets = ["baseline", "avx2", "avx512"] if self.processor == "x86_64" else ["baseline"]
        suffix = ".dll" if self.system == "Windows" else ".so"
        return {f"hullgap_loops/loops-{name}{suffix}" for name in instruction_sets}


TARGETS = [
    Target("manylinux_2_17_x86_64", "x86_64-linux-gnu.2.17", "Linux"),
    Target("win_amd64", "x86_64-windows-gnu", "Windows"),
    Target("macosx_10_15_x86_64", "x86_64-macos.10.15", "Darwin"),
    Target("musllinux_1_2_x86_64", "x86_64-linux-musl", "Linux"),
    Target("macosx_11_0_arm64", "aarch64-macos.11.0", "Darwin"),
    Target("manylinux_2_17_aarch64", "aarch64-linux-gnu.2.17", "Linux"),
    Target("musllinux_1_2_aarch64", "aarch64-linux-musl", "Linux"),
]
