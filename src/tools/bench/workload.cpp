// Builds a benchmark's commands, makes its data and checks its results.
#include "tools/bench/workload.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "tools/bench/shaders.h"
#include "util/text.h"

namespace tessera::bench {

using namespace client;

const Buffer& Workload::output(size_t bytes) {
  const Buffer& buffer = buffers_.emplace_back(device, bytes);
  device.execute(
      [&](VkCommandBuffer commands) { vkCmdFillBuffer(commands, buffer.handle(), 0, VK_WHOLE_SIZE, ~0u); });
  return buffer;
}

VkSampler Workload::sampler(const VkSamplerCreateInfo& info) {
  return samplers_.emplace_back(create_sampler(device, info)).get();
}

void Workload::add(const Dispatch& dispatch) {
  if (dispatch.groups.x > device.capabilities().properties.limits.maxComputeWorkGroupCount[0]) {
    throw NotSupported("too many workgroups");
  }
  const std::vector<Descriptor> descriptors(dispatch.bindings.begin(), dispatch.bindings.end());
  const Pipeline& pipeline = pipelines_.emplace_back(
      device,
      PipelineInfo{shader(dispatch.shader), descriptors, dispatch.specializations, dispatch.subgroup_size});

  // lavapipe generates code at the first dispatch, so what that takes beyond the second is compile time too.
  const Commands empty(device,
                       [&](VkCommandBuffer commands) { pipeline.dispatch(commands, {0}, dispatch.push); });
  const double first = seconds_taken([&] { empty.run(); });
  const double second = seconds_taken([&] { empty.run(); });
  compile_seconds_ += pipeline.creation_seconds() + std::max(first - second, 0.0);

  add([&pipeline, groups = dispatch.groups, push = dispatch.push](VkCommandBuffer commands) {
    pipeline.dispatch(commands, groups, push);
  });
}

void Workload::add_clear(const Buffer& buffer) {
  add([&buffer](VkCommandBuffer commands) {
    vkCmdFillBuffer(commands, buffer.handle(), 0, VK_WHOLE_SIZE, 0);
  });
}

void Workload::record(VkCommandBuffer commands, uint32_t repetitions) const {
  for (size_t i = 0; i < repetitions * steps_.size(); ++i) {
    if (i > 0) barrier(commands);
    steps_[i % steps_.size()](commands);
  }
}

void Workload::run() const {
  device.execute([&](VkCommandBuffer commands) { record(commands, 1); });
}

void Workload::check(std::span<const std::byte> result, const ElementType& type,
                     FunctionRef<double(size_t)> reference, Tolerance tolerance) {
  constexpr size_t kSamples = 1024;
  const size_t count = result.size() / type.bytes;
  std::vector<uint32_t> samples = random_words(std::min(count, kSamples), 0);
  samples.front() = 0;
  samples.back() = static_cast<uint32_t>(count - 1);
  for (size_t i = 0; i < samples.size(); ++i) {
    const size_t index = count <= kSamples ? i : samples[i] % count;
    const double got = type.load(result, index), wanted = reference(index);
    if (!(std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * std::abs(wanted))) {
      throw WrongResult(concat("element ", index, " is ", got, ", not ", wanted));
    }
  }
}

void Workload::expect(const Buffer& result, const ElementType& type, FunctionRef<double(size_t)> reference,
                      Tolerance tolerance) const {
  run();
  check(result.read<std::byte>(), type, reference, tolerance);
}

std::vector<uint32_t> random_words(size_t count, uint32_t seed) {
  std::vector<uint32_t> words(count);
  uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15;
  for (uint32_t& word : words) {
    state = state * 6364136223846793005 + 1442695040888963407;  // Knuth's MMIX generator
    word = static_cast<uint32_t>(state >> 32);
  }
  return words;
}

std::vector<float> random_floats(size_t count, uint32_t seed, float low, float high) {
  std::vector<float> values(count);
  std::ranges::transform(random_words(count, seed), values.begin(), [&](uint32_t word) {
    return low + (high - low) * 0x1p-24f * static_cast<float>(word >> 8);
  });
  return values;
}

RandomElements::RandomElements(const ElementType& type, uint32_t seed) : element_bytes_(type.bytes) {
  constexpr size_t kPeriod = 65521;
  const float bound = type.format ? 1 : 128;
  const std::vector<float> exact = random_floats(kPeriod, seed, -bound, bound);
  period_ = type.pack(std::vector<double>(exact.begin(), exact.end()));
  values_ = type.unpack(period_);
}

std::vector<std::byte> RandomElements::bytes(size_t count) const {
  std::vector<std::byte> array(count * element_bytes_);
  for (size_t done = 0; done < array.size(); done += period_.size()) {
    std::memcpy(&array[done], period_.data(), std::min(period_.size(), array.size() - done));
  }
  return array;
}

double seconds_taken(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tessera::bench
