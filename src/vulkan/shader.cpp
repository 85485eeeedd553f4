#include "vulkan/shader.h"

#include <bit>
#include <cstring>
#include <fstream>

#include "util/log.h"
#include "util/spirv_capabilities.h"
#include "util/text.h"
#include "vulkan/boundary.h"
#include "vulkan/device.h"
#include "vulkan/kernel_codec.h"
#include "vulkan/pipeline_cache.h"

namespace tessera::vulkan {
namespace {

std::vector<Specialization> read_specializations(const VkSpecializationInfo& info) {
  std::vector<Specialization> specializations;
  for (const VkSpecializationMapEntry& entry : std::span(info.pMapEntries, info.mapEntryCount)) {
    if (entry.offset > info.dataSize || entry.size > info.dataSize - entry.offset) {
      throw Error(VK_ERROR_UNKNOWN,
                  concat("specialization constant ", entry.constantID, " lies outside its data"));
    }
    uint64_t bits = 0;
    std::copy_n(static_cast<const std::byte*>(info.pData) + entry.offset, std::min(entry.size, sizeof(bits)),
                reinterpret_cast<std::byte*>(&bits));
    specializations.push_back({entry.constantID, bits});
  }
  return specializations;
}

DebugOptions debug_options(const device::DebugSwitches& debug) {
  DebugOptions options{
      .validate = debug.validate, .spill = debug.spill, .serialize = debug.serialize, .time = debug.time};
  if (debug.passes) {
    options.wants_dump = [](std::string_view) { return true; };
    options.dump = [](std::string_view pass, std::string_view ir) {
      log_line(concat("after ", pass, ":\n", ir));
    };
  }
  return options;
}

// These are for watching the compiler, so it has to run.
bool bypasses_caches(const device::DebugSwitches& debug) {
  return debug.spirv || debug.passes || debug.ir || debug.assembly || debug.stats || debug.time;
}

void save_spirv(std::span<const uint32_t> spirv, const CompileOptions& options, const std::string& name) {
  const std::string path = name + ".spv";
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(spirv.data()), static_cast<std::streamsize>(spirv.size_bytes()));
  std::string line =
      concat(path, " --entry ", options.entry_point, " --subgroup-size ", options.subgroup_size);
  for (const auto& [id, bits] : options.specializations) line += concat(" --spec ", id, '=', bits);
  log_line(line);
}

void print_kernel(const Kernel& kernel, const device::DebugSwitches& debug, std::chrono::microseconds time) {
  if (debug.ir) log_line(concat("IR of ", kernel.name, ":\n", kernel.ir));
  if (debug.assembly) log_line(concat("assembly of ", kernel.name, ":\n", kernel.assembly));
  if (!debug.stats) return;
  std::string line = concat(kernel.name, ": compiled in ", time.count(), " us");
  for (const Statistic& statistic : kernel.statistics)
    line += concat(", ", statistic.name, ' ', statistic.value);
  log_line(line);
}

std::shared_ptr<const Kernel> compile_kernel(std::span<const uint32_t> spirv, const CompileOptions& options,
                                             const CacheKey& key, const device::DebugSwitches& debug) {
  // Nearly every entry point is called main, so the key tells them apart in dumps and profiles.
  const std::string suffix = to_string(key).substr(0, 8);
  if (debug.spirv) save_spirv(spirv, options, concat("tessera-", suffix));
  const auto start = device::Clock::now();
  Kernel kernel = compile(spirv, options);
  kernel.name += concat('-', suffix);
  print_kernel(kernel, debug,
               std::chrono::duration_cast<std::chrono::microseconds>(device::Clock::now() - start));
  return std::make_shared<const Kernel>(std::move(kernel));
}

void refuse_withheld_capabilities(const PhysicalDevice& physical, std::span<const uint32_t> spirv) {
  if (physical.hardware().withheld.empty()) return;
  const auto has = [&](std::string_view name) {
    for (const FeatureEntry& entry : supported_features()) {
      if (feature_name(entry.feature) == name) return physical.features.has(entry.feature);
    }
    return std::ranges::count(physical.hardware().withheld, name) == 0;
  };
  if (const auto missing = missing_capability(spirv, has)) {
    throw CompileError(
        concat("the shader needs the capability ", *missing, ", which ", physical.hardware().name, " lacks"));
  }
}

void refuse_large_workgroups(const device::Properties& hardware, const Kernel& kernel) {
  const auto [x, y, z] = kernel.workgroup_size;
  const auto [most_x, most_y, most_z] = hardware.max_workgroup_size;
  if (x <= most_x && y <= most_y && z <= most_z && x * y * z <= hardware.max_invocations) return;
  throw CompileError(concat("a workgroup of ", x, 'x', y, 'x', z, " is over the device's limit of ", most_x,
                            'x', most_y, 'x', most_z, " and ", hardware.max_invocations, " invocations"));
}

std::unique_ptr<ReportBuffer> make_report_buffer(Device& device,
                                                 const std::shared_ptr<const Kernel>& kernel) {
  if (std::ranges::count(kernel->arguments, ArgumentKind::report_buffer, &Argument::kind) == 0)
    return nullptr;
  return std::make_unique<ReportBuffer>(device, kernel);
}

}  // namespace

ComputeShader::ComputeShader(Device& device, const std::shared_ptr<const Kernel>& kernel,
                             const PipelineLayout& layout)
    : program_(device.hardware->load(kernel)),
      reports_(make_report_buffer(device, kernel)),
      arguments_(*program_, layout, reports_ ? reports_->descriptor() : BufferDescriptor{}) {
  refuse_large_workgroups(device.physical.hardware(), *kernel);
}

std::vector<uint32_t> copy_spirv(const void* code, size_t bytes) {
  if (bytes == 0 || bytes % sizeof(uint32_t) != 0) {
    throw Error(VK_ERROR_UNKNOWN,
                concat("a SPIR-V module of ", bytes, " bytes is not a positive number of words"));
  }
  std::vector<uint32_t> words(bytes / sizeof(uint32_t));
  std::memcpy(words.data(), code, bytes);
  return words;
}

CompileOptions compile_options(const Device& device, const char* entry_point,
                               const VkSpecializationInfo* specialization, const void* chain) {
  const device::Properties& hardware = device.physical.hardware();
  const device::DebugSwitches& debug = device.physical.instance.settings.debug;
  CompileOptions options;
  options.target = hardware.target;
  options.entry_point = entry_point;
  if (specialization) options.specializations = read_specializations(*specialization);
  const auto* required = find<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(chain);
  options.subgroup_size = required ? required->requiredSubgroupSize : hardware.subgroup_size;
  if (!std::has_single_bit(options.subgroup_size) || options.subgroup_size < hardware.min_subgroup_size ||
      options.subgroup_size > hardware.max_subgroup_size) {
    throw Error(VK_ERROR_UNKNOWN, concat("this device has no subgroups of ", options.subgroup_size));
  }
  options.robust_buffers =
      device.features.has(Feature::robustBufferAccess) || device.features.has(Feature::nullDescriptor);
  options.max_shared_memory = hardware.max_shared_memory;
  options.check = device.physical.instance.settings.check && hardware.runs_on_host;
  options.emulation = hardware.emulation;
  options.keep_text = debug.ir || debug.assembly;
  options.debug = debug_options(debug);
  return options;
}

FoundKernel obtain_kernel(Device& device, PipelineCache* cache, std::span<const uint32_t> spirv,
                          const CompileOptions& options, bool may_compile) {
  const device::DebugSwitches& debug = device.physical.instance.settings.debug;
  refuse_withheld_capabilities(device.physical, spirv);
  const CacheKey key = cache_key(spirv, options);
  FoundKernel found{nullptr, KernelOrigin::compiler};
  if (!bypasses_caches(debug)) {
    if (auto kernel = cache ? cache->find(key) : nullptr) return {kernel, KernelOrigin::pipeline_cache};
    if (auto kernel = device.disk_cache.find(key)) found = {kernel, KernelOrigin::disk_cache};
  }
  if (!found.kernel) {
    if (!may_compile) return found;
    found.kernel = compile_kernel(spirv, options, key, debug);
    device.disk_cache.insert(key, *found.kernel);
  }
  if (cache) cache->insert(key, found.kernel);
  return found;
}

}  // namespace tessera::vulkan
