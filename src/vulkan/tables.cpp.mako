<%
from vulkan import support
from vulkan.registry import Registry
registry = Registry(xml)

def extension(name):
    return "Extension::" + name.removeprefix("VK_")

def call(command):
    arguments = [f"from({p.name})" if p.by_value and p.type in registry.handles else p.name for p in command.parameters]
    return f"{command.function}({', '.join(arguments)})"

def caller(command):
    """The object that hears of a failure."""
    return "nullptr" if command.level == "global" else f"from({command.parameters[0].name})"
%>\
#include "vulkan/tables.h"

#include "vulkan/boundary.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace tessera::vulkan {
namespace {

% for command in registry.commands:
VKAPI_ATTR ${command.result} VKAPI_CALL ${command.name}(${", ".join(p.text for p in command.parameters)}) {
% if command.empty:
  return${" VK_SUCCESS" if command.result == "VkResult" else ""};
% else:
  try {
% if command.refused:
% if command.name == "vkCreateGraphicsPipelines":
    for (uint32_t i = 0; i < createInfoCount; ++i) pPipelines[i] = VK_NULL_HANDLE;
% endif
    refuse("${command.name}");
% else:
    return ${call(command)};
% endif
  } catch (...) {
    ${"return " if command.result == "VkResult" else ""}report_exception(${caller(command)});
% if command.result not in ("VkResult", "void"):
    return {};
% endif
  }
% endif
}

% endfor
const EntryPoint kEntryPoints[] = {
% for name, entry in registry.entry_points.items():
<% start = f'"{name}", reinterpret_cast<PFN_vkVoidFunction>({entry.command.name}), Level::{entry.command.level}' %>\
% if entry.version:
    {${start}, VK_API_VERSION_${entry.version[0]}_${entry.version[1]}, {}},
% endif
% for provider in entry.extensions:
    {${start}, 0, ${extension(provider)}},
% endfor
% endfor
};

constexpr ExtensionEntry kExtensions[] = {
% for name in registry.extensions:
    {${extension(name)}, "${name}", ${registry.revision(name)}, ${str(name in support.INSTANCE_EXTENSIONS).lower()}},
% endfor
};

constexpr FeatureEntry kSupportedFeatures[] = {
% for name in support.CORE_FEATURES:
    {Feature::${name}, {}},
% endfor
% for provider, names in support.DEVICE_EXTENSIONS.items():
% for name in names.split():
    {Feature::${name}, ${extension(provider)}},
% endfor
% endfor
};

constexpr const char* kFeatureNames[] = {
% for name in registry.features:
    "${name}",
% endfor
};

% for struct in registry.feature_structs:
constexpr Feature k${struct.name[2:]}[] = {${", ".join("Feature::" + member.name for member in struct.members)}};
% endfor

constexpr FeatureStruct kFeatureStructs[] = {
% for struct in registry.feature_structs:
    {${struct.structure_type}, k${struct.name[2:]}},
% endfor
};

## A pointer member is the application's array, which is filled in by hand, together with its count.
constexpr PropertyMember kPropertyMembers[] = {
% for struct in registry.property_structs:
% for member in struct.members:
% if "*" not in member.text and not member.name.endswith("LayoutCount"):
    {${struct.structure_type}, offsetof(${struct.name}, ${member.name}),
     offsetof(ExtendedProperties, ${member.property_name}), sizeof(${struct.name}::${member.name})},
% endif
% endfor
% endfor
};

}  // namespace

std::span<const ExtensionEntry> extension_table() { return kExtensions; }
std::span<const FeatureEntry> supported_features() { return kSupportedFeatures; }
std::string_view feature_name(Feature feature) { return kFeatureNames[static_cast<size_t>(feature)]; }
std::span<const FeatureStruct> feature_structs() { return kFeatureStructs; }
std::span<const PropertyMember> property_members() { return kPropertyMembers; }
std::span<const EntryPoint> entry_points() { return kEntryPoints; }

}  // namespace tessera::vulkan
