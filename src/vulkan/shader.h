// Compute pipelines and shader objects: two handles for one thing.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/device.h"
#include "tessera/compiler.h"
#include "vulkan/arguments.h"
#include "vulkan/reports.h"

namespace tessera::vulkan {

class ComputeShader {
 public:
  ComputeShader(Device& device, const std::shared_ptr<const Kernel>& kernel, const PipelineLayout& layout);

  const Kernel& kernel() const { return program_->kernel(); }
  const device::Program& program() const { return *program_; }
  const ArgumentPlan& arguments() const { return arguments_; }

 private:
  std::unique_ptr<device::Program> program_;
  std::unique_ptr<ReportBuffer> reports_;  // null unless the kernel has one
  ArgumentPlan arguments_;
};

struct Pipeline : Object {
  explicit Pipeline(ComputeShader&& compiled) : shader(std::move(compiled)) {}
  ComputeShader shader;
};

struct Shader : Object {
  explicit Shader(ComputeShader&& compiled) : shader(std::move(compiled)) {}
  ComputeShader shader;
};

// Copies the code, which need not be aligned. Throws if it is not whole words.
std::vector<uint32_t> copy_spirv(const void* code, size_t bytes);

// `chain` is that of the stage's create info.
CompileOptions compile_options(const Device& device, const char* entry_point,
                               const VkSpecializationInfo* specialization, const void* chain);

enum class KernelOrigin : uint8_t { pipeline_cache, disk_cache, compiler };

struct FoundKernel {
  std::shared_ptr<const Kernel> kernel;  // null if it had to be compiled and that was not allowed
  KernelOrigin origin;
};

FoundKernel obtain_kernel(Device& device, PipelineCache* cache, std::span<const uint32_t> spirv,
                          const CompileOptions& options, bool may_compile);

}  // namespace tessera::vulkan
