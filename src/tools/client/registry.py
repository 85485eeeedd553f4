"""Reads from vk.xml which features a compute client can enable."""

from dataclasses import dataclass
from xml.etree import ElementTree

# The extensions that the client enables wherever a device has them. None changes how a shader runs.
EXTENSIONS = """
    VK_EXT_external_memory_host VK_EXT_host_image_copy VK_EXT_memory_budget VK_EXT_pipeline_robustness
    VK_EXT_robustness2 VK_EXT_shader_atomic_float VK_EXT_shader_atomic_float2 VK_EXT_shader_float8
    VK_EXT_shader_image_atomic_int64 VK_EXT_shader_replicated_composites VK_KHR_cooperative_matrix
    VK_KHR_maintenance5 VK_KHR_maintenance6 VK_KHR_pipeline_executable_properties VK_KHR_push_descriptor
    VK_KHR_shader_bfloat16 VK_KHR_shader_clock VK_KHR_shader_expect_assume VK_KHR_shader_float_controls2
    VK_KHR_shader_fma VK_KHR_shader_maximal_reconvergence VK_KHR_shader_quad_control
    VK_KHR_shader_relaxed_extended_instruction VK_KHR_shader_subgroup_rotate
    VK_KHR_shader_subgroup_uniform_control_flow VK_KHR_shader_untyped_pointers
    VK_KHR_workgroup_memory_explicit_layout VK_NV_cooperative_matrix2 VK_NV_shader_sm_builtins
    VK_EXT_shader_object VK_KHR_calibrated_timestamps
""".split()

CORE_STRUCTS = [f"VkPhysicalDeviceVulkan1{minor}Features" for minor in (1, 2, 3)]


@dataclass
class FeatureStruct:
    structure_type: str
    extension: str  # empty for core
    members: list[str]


class Registry:
    def __init__(self, path: str) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.types = {node.attrib["name"]: node for node in self.root.iterfind("types/type[@category='struct']")}

    def struct(self, name: str) -> ElementTree.Element:
        return self.types[self.types[name].get("alias", name)]

    def booleans(self, name: str) -> list[str]:
        members = self.struct(name).iterfind("member[type='VkBool32']")
        return [member.findtext("name", "") for member in members]

    def feature_structs(self) -> list[FeatureStruct]:
        owners = dict.fromkeys(CORE_STRUCTS, "")
        for extension in EXTENSIONS:
            for node in self.root.iterfind(f"extensions/extension[@name='{extension}']/require/type"):
                name = node.attrib["name"]
                if name in self.types and "VkPhysicalDeviceFeatures2" in self.struct(name).get("structextends", ""):
                    owners[name] = extension
        core = self.booleans("VkPhysicalDeviceFeatures")
        return [FeatureStruct("VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2", "", core)] + [
            FeatureStruct(self.struct(name)[0].attrib["values"], extension, self.booleans(name))
            for name, extension in owners.items()
        ]
