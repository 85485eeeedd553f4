"""The texel formats. A name says all about its format; the driver's table and the compiler's come from here."""

import re
from dataclasses import dataclass

INTEGER = ["UINT", "SINT"]
NORMALIZED = ["UNORM", "SNORM"]


@dataclass
class Format:
    channels: str  # in memory order, or for a packed format from the highest bit down
    numeric: str
    packed: bool = False

    @property
    def widths(self) -> dict[str, int]:
        fields = [(channel, int(bits)) for channel, bits in re.findall(r"([A-Z])(\d+)", self.channels)]
        return dict(reversed(fields) if self.packed else fields)

    @property
    def bits(self) -> int:
        return sum(self.widths.values())

    @property
    def name(self) -> str:
        return f"{self.channels}_{self.numeric}" + (f"_PACK{self.bits}" if self.packed else "")

    @property
    def initializer(self) -> str:
        """As a C++ TexelFormat."""
        widths = self.widths
        starts = {channel: sum(list(widths.values())[:i]) for i, channel in enumerate(widths)}
        bits, first = (", ".join(str(table.get(channel, 0)) for channel in "RGBA") for table in (widths, starts))
        numeric = "shared_exponent" if "E" in widths else self.numeric.lower()
        return f"{{{self.bits // 8}, Numeric::{numeric}, {{{bits}}}, {{{first}}}}}"


def _formats(layouts: str, numerics: list[str], packed: bool = False) -> list[Format]:
    return [Format(channels, numeric, packed) for channels in layouts.split() for numeric in numerics]


FORMATS = [
    *_formats("R8 R8G8 R8G8B8A8 B8G8R8A8", [*NORMALIZED, *INTEGER, "SRGB"]),
    *_formats("A8B8G8R8", [*NORMALIZED, *INTEGER, "SRGB"], packed=True),
    *_formats("R16 R16G16 R16G16B16A16", [*NORMALIZED, *INTEGER, "SFLOAT"]),
    *_formats("R32 R32G32 R32G32B32A32", [*INTEGER, "SFLOAT"]),
    *_formats("A2B10G10R10 A2R10G10B10", ["UNORM", "UINT"], packed=True),
    *_formats("R5G6B5 B5G6R5 R4G4B4A4 B4G4R4A4 A1R5G5B5 R5G5B5A1", ["UNORM"], packed=True),
    *_formats("B10G11R11 E5B9G9R9", ["UFLOAT"], packed=True),
]


def from_spirv(name: str) -> Format | None:
    """The format that SPIR-V calls Rgba8Snorm, say, if we have it."""
    packed = {
        "R11fG11fB10f": "B10G11R11_UFLOAT_PACK32",
        "Rgb10A2": "A2B10G10R10_UNORM_PACK32",
        "Rgb10a2ui": "A2B10G10R10_UINT_PACK32",
    }
    numerics = {"": "UNORM", "Snorm": "SNORM", "ui": "UINT", "i": "SINT", "f": "SFLOAT"}
    wanted = packed.get(name)
    if match := re.fullmatch(r"(Rgba|Rg|R)(\d+)(|Snorm|ui|i|f)", name):
        wanted = "".join(channel + match[2] for channel in match[1].upper()) + "_" + numerics[match[3]]
    return next((known for known in FORMATS if known.name == wanted), None)
