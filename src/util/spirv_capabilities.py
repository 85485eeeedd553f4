"""Joins vk.xml's rules for SPIR-V capabilities with their numbers in the SPIR-V grammar."""

import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Capability:
    name: str
    value: int
    enabled_by: list[str]  # any one of these


def _enabler(rule: ElementTree.Element) -> str:
    if rule.get("value") == "VK_TRUE":
        return rule.attrib["member"]
    return rule.get("feature") or rule.get("extension") or rule.attrib["value"]


def optional_capabilities(vk_xml: str, grammar: str) -> list[Capability]:
    """Those that no version of Vulkan grants by itself."""
    kinds = json.loads(Path(grammar).read_text(encoding="utf-8"))["operand_kinds"]
    enumerants = next(kind for kind in kinds if kind["kind"] == "Capability")["enumerants"]
    values = {name: item["value"] for item in enumerants for name in [item["enumerant"], *item.get("aliases", [])]}
    return [
        Capability(name, values[name], sorted({_enabler(rule) for rule in node}))
        for node in ElementTree.parse(vk_xml).iterfind("spirvcapabilities/spirvcapability")
        if (name := node.attrib["name"]) in values and node.find("enable[@version]") is None
    ]
