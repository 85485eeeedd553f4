"""Reads the part of Khronos' vk.xml that support.py selects."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from dataclasses import dataclass, field

from vulkan import support

# VkPhysicalDeviceVulkan11Properties has these under other names.
RENAMED_PROPERTIES = {
    "supportedStages": "subgroupSupportedStages",
    "supportedOperations": "subgroupSupportedOperations",
    "quadOperationsInAllStages": "subgroupQuadOperationsInAllStages",
}


@dataclass
class Declaration:
    """A parameter or a member."""

    name: str
    type: str
    text: str

    @property
    def by_value(self) -> bool:
        return self.text == f"{self.type} {self.name}"

    @property
    def property_name(self) -> str:
        return RENAMED_PROPERTIES.get(self.name, self.name)


@dataclass
class Struct:
    name: str
    structure_type: str
    extends: list[str]
    members: list[Declaration]  # without sType and pNext


@dataclass
class Command:
    name: str
    result: str
    parameters: list[Declaration]
    refused: bool

    @property
    def function(self) -> str:
        """vkCmdSetEvent2 is cmd_set_event2."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", without_vendor(self.name)[2:]).lower()

    @property
    def empty(self) -> bool:
        return self.name in support.EMPTY_COMMANDS

    @property
    def level(self) -> str:
        levels = {"VkInstance": "instance", "VkPhysicalDevice": "physical_device"}
        levels |= dict.fromkeys(["VkDevice", "VkQueue", "VkCommandBuffer"], "device")
        return levels.get(self.parameters[0].type, "global")


@dataclass
class EntryPoint:
    """One name of a command, and what makes that name available."""

    command: Command
    version: tuple[int, int] | None = None
    extensions: list[str] = field(default_factory=list)


def without_vendor(name: str) -> str:
    return re.sub(r"(KHR|EXT|NV)$", "", name)


def class_name(handle: str) -> str:
    return without_vendor(handle)[2:]


def _for_vulkan(elements: list[ET.Element]) -> list[ET.Element]:
    return [element for element in elements if "vulkan" in element.get("api", "vulkan").split(",")]


def _declaration(element: ET.Element) -> Declaration:
    parts = [element.text or ""]
    for child in element:
        parts += [child.text or "" if child.tag != "comment" else "", child.tail or ""]
    return Declaration(element.findtext("name", ""), element.findtext("type", ""), " ".join("".join(parts).split()))


def _version(element: ET.Element) -> tuple[int, int]:
    major, minor = element.attrib["number"].split(".")
    return int(major), int(minor)


class Registry:
    def __init__(self, path: str) -> None:
        self._root = ET.parse(path).getroot()
        self._versions = [
            feature
            for feature in _for_vulkan(self._root.findall("feature"))
            if _version(feature) <= support.API_VERSION
        ]
        known = {element.attrib["name"]: element for element in self._root.findall("extensions/extension")}
        names = [*support.INSTANCE_EXTENSIONS, *support.DEVICE_EXTENSIONS]
        if missing := [name for name in names if name not in known]:
            raise SystemExit(f"{path} is too old: it lacks {', '.join(missing)}")
        self._extensions = {name: known[name] for name in names}

        self.extensions = names
        self.entry_points = self._read_entry_points()
        self.commands = list({entry.command.name: entry.command for entry in self.entry_points.values()}.values())
        types = self._required_types()
        self.handles = [name for name, element in types.items() if element.get("category") == "handle"]
        self.structs = [_struct(name, element) for name, element in types.items() if _has_structure_type(element)]
        core = _struct("VkPhysicalDeviceFeatures", types["VkPhysicalDeviceFeatures"])
        core.structure_type = "VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2"
        self.feature_structs = [core, *self._extending("VkPhysicalDeviceFeatures2")]
        self.features = list(dict.fromkeys(m.name for struct in self.feature_structs for m in struct.members))
        self.property_structs = self._extending("VkPhysicalDeviceProperties2")
        self.properties = {m.property_name: m for struct in self.property_structs for m in struct.members}

    def revision(self, extension: str) -> str:
        """The macro that holds an extension's revision."""
        names = self._requirements(self._extensions[extension], "enum")
        return next(name for name in names if name.endswith("_SPEC_VERSION"))

    def _extending(self, base: str) -> list[Struct]:
        return [struct for struct in self.structs if base in struct.extends]

    def _requirements(self, provider: ET.Element, kind: str) -> Iterator[str]:
        """The names of one kind that a version or an extension brings, given what else we have."""
        have = {*self._extensions, *(version.attrib["name"] for version in self._versions)}
        for block in _for_vulkan(provider.findall("require")):
            condition = re.sub(r"[\w:]+", lambda name: str(name[0] in have), block.get("depends", ""))
            if not condition or eval(condition.replace("+", " and ").replace(",", " or ")):
                yield from (item.attrib["name"] for item in block.findall(kind))

    def _required_types(self) -> dict[str, ET.Element]:
        elements = {
            element.get("name", element.findtext(".//name", "")): element
            for element in _for_vulkan(self._root.findall("types/type"))
        }
        providers = [*self._versions, *self._extensions.values()]
        names = (name for provider in providers for name in self._requirements(provider, "type"))
        return {name: elements[name] for name in (elements[alias].get("alias", alias) for alias in names)}

    def _read_entry_points(self) -> dict[str, EntryPoint]:
        elements = _for_vulkan(self._root.findall("commands/command"))
        commands = {command.name: command for command in (_command(e) for e in elements if "alias" not in e.attrib)}
        commands |= {e.attrib["name"]: commands[e.attrib["alias"]] for e in elements if "alias" in e.attrib}
        entries: dict[str, EntryPoint] = {}
        for version in self._versions:
            for name in self._requirements(version, "command"):
                entries[name] = EntryPoint(commands[name], _version(version))
        for extension, element in self._extensions.items():
            for name in self._requirements(element, "command"):
                entries.setdefault(name, EntryPoint(commands[name])).extensions.append(extension)
        return dict(sorted(entries.items()))


def _has_structure_type(element: ET.Element) -> bool:
    return element.find("member[@values]") is not None


def _struct(name: str, element: ET.Element) -> Struct:
    members = _for_vulkan(element.findall("member"))
    declarations = [d for d in map(_declaration, members) if d.name not in ("sType", "pNext")]
    return Struct(name, members[0].get("values", ""), element.get("structextends", "").split(","), declarations)


def _command(element: ET.Element) -> Command:
    name = element.findtext("proto/name", "")
    queues = element.get("queues", "compute").lower()
    refused = name in support.REFUSED_COMMANDS or "compute" not in queues and "transfer" not in queues
    parameters = [_declaration(parameter) for parameter in _for_vulkan(element.findall("param"))]
    return Command(name, element.findtext("proto/type", ""), parameters, refused)
