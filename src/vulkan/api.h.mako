<%
from vulkan import support
from vulkan.registry import Registry, class_name
registry = Registry(xml)

def parameter_type(parameter):
    if parameter.by_value and parameter.type in registry.handles:
        return class_name(parameter.type) + "*"
    return parameter.text.replace(" " + parameter.name, "")
%>\
// The Vulkan API as the driver sees it: typed handles, extensions, features, and the commands to define.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstddef>
#include <cstdint>

namespace tessera::vulkan {

static_assert(VK_USE_64_BIT_PTR_DEFINES, "handles must be distinct pointer types");

inline constexpr uint32_t kApiVersion = VK_MAKE_API_VERSION(0, ${support.API_VERSION[0]}, ${support.API_VERSION[1]}, VK_HEADER_VERSION);

% for name in registry.handles:
struct ${class_name(name)};
inline ${class_name(name)}* from(${name} handle) { return reinterpret_cast<${class_name(name)}*>(handle); }
inline ${name} handle(${class_name(name)}* object) { return reinterpret_cast<${name}>(object); }
% endfor

template <class Struct>
struct StructureType;
% for struct in registry.structs:
template <> struct StructureType<${struct.name}> { static constexpr auto value = ${struct.structure_type}; };
% endfor

enum class Extension : uint8_t {
% for name in registry.extensions:
  ${name.removeprefix("VK_")},
% endfor
};
inline constexpr size_t kExtensionCount = ${len(registry.extensions)};

enum class Feature : uint16_t {
% for name in registry.features:
  ${name},
% endfor
};
inline constexpr size_t kFeatureCount = ${len(registry.features)};

// The members of every struct that extends VkPhysicalDeviceProperties2, each once.
struct ExtendedProperties {
% for name, member in registry.properties.items():
  ${member.text.replace(" " + member.name, " " + name)};
% endfor
};

% for command in registry.commands:
% if not command.refused and not command.empty:
${command.result} ${command.function}(${", ".join(map(parameter_type, command.parameters))});
% endif
% endfor

}  // namespace tessera::vulkan
