// One benchmark, set up on a device: its data, its commands and the check of its result.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/client/elements.h"
#include "tools/client/pipeline.h"

namespace tessera::bench {

class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// How repetitions reach the device.
enum class Submission : uint8_t {
  replayed,  // many in one command buffer, which is recorded beforehand
  recorded,  // the same, but recording is timed too
  separate,  // each is submitted and waited for
};

struct Binding : client::Descriptor {
  Binding(const client::Descriptor& descriptor) : client::Descriptor(descriptor) {}
  Binding(const client::Buffer& storage) : client::Descriptor(storage.storage()) {}
};

struct Dispatch {
  std::string shader;
  std::vector<Binding> bindings;
  client::Groups groups;
  std::vector<client::Word> push;
  std::vector<client::Word> specializations;
  uint32_t subgroup_size = 0;
};

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

class Workload {
 public:
  explicit Workload(const client::Device& target) : device(target) {}

  const client::Device& device;
  // Operations, bytes or items in one repetition.
  double amount = 1;
  Submission submission = Submission::replayed;

  // What these return lives as long as the workload.
  template <class T>
  const client::Buffer& input(const std::vector<T>& values) {
    return buffers_.emplace_back(device, std::as_bytes(std::span(values)));
  }
  const client::Buffer& output(size_t bytes);
  const client::Image& image(const client::ImageInfo& info) { return images_.emplace_back(device, info); }
  VkSampler sampler(const VkSamplerCreateInfo& info);

  // A repetition is these steps in order, each followed by a barrier.
  void add(const Dispatch& dispatch);
  void add(std::function<void(VkCommandBuffer)> step) { steps_.push_back(std::move(step)); }
  void add_clear(const client::Buffer& buffer);

  void record(VkCommandBuffer commands, uint32_t repetitions) const;
  // Runs one repetition, for its result to be checked.
  void run() const;
  // Compares a sample of the elements with the reference. Throws WrongResult.
  static void check(std::span<const std::byte> result, const client::ElementType& type,
                    FunctionRef<double(size_t)> reference, Tolerance tolerance = {});
  // Runs one repetition and checks the buffer.
  void expect(const client::Buffer& result, const client::ElementType& type,
              FunctionRef<double(size_t)> reference, Tolerance tolerance = {}) const;

  double compile_seconds() const { return compile_seconds_; }

 private:
  std::deque<client::Buffer> buffers_;
  std::deque<client::Image> images_;
  std::vector<client::Sampler> samplers_;
  std::deque<client::Pipeline> pipelines_;
  std::vector<std::function<void(VkCommandBuffer)>> steps_;
  double compile_seconds_ = 0;
};

// Random data; the same for the same arguments.
std::vector<uint32_t> random_words(size_t count, uint32_t seed);
std::vector<float> random_floats(size_t count, uint32_t seed, float low = -1, float high = 1);

// Random elements within ±1, or over the whole range of an 8-bit integer. They repeat with a prime period,
// which no stride shares, so that a large matrix costs only copies.
class RandomElements {
 public:
  RandomElements(const client::ElementType& type, uint32_t seed);
  double operator[](size_t index) const { return values_[index % values_.size()]; }
  std::vector<std::byte> bytes(size_t count) const;

 private:
  uint32_t element_bytes_;
  std::vector<std::byte> period_;
  std::vector<double> values_;
};

double seconds_taken(FunctionRef<void()> work);

}  // namespace tessera::bench
