#include "device/cpu/adapter.h"

#include <algorithm>

#include "device/cpu/host.h"
#include "device/cpu/program.h"
#include "device/cpu/queue.h"
#include "device/profile.h"
#include "util/log.h"
#include "util/text.h"

namespace tessera::cpu {
namespace {

class Memory : public device::Memory {
 public:
  Memory(void* start, Pages owned) : pages_(std::move(owned)) {
    host_ = static_cast<std::byte*>(start);
    address_ = reinterpret_cast<uintptr_t>(start);
  }

 private:
  Pages pages_;
};

class Device : public device::Device {
 public:
  Device(uint32_t threads, bool name_for_perf) : pool_(threads), name_for_perf_(name_for_perf) {}

  std::unique_ptr<device::Memory> allocate(uint64_t size, uint32_t) override try {
    Pages pages(size);
    return std::make_unique<Memory>(pages.data(), std::move(pages));
  } catch (const std::bad_alloc&) {
    throw device::Error(device::Error::Kind::out_of_memory, "the system has no more memory to give");
  }

  std::unique_ptr<device::Memory> import_host(void* pointer, uint64_t) override {
    return std::make_unique<Memory>(pointer, Pages());
  }

  std::unique_ptr<device::Program> load(std::shared_ptr<const Kernel> kernel) override {
    return std::make_unique<Program>(std::move(kernel), name_for_perf_);
  }

  std::unique_ptr<device::Queue> create_queue() override { return std::make_unique<Queue>(pool_); }
  uint64_t timestamp() override { return cpu::timestamp(); }

 private:
  ThreadPool pool_;
  bool name_for_perf_;
};

const char* isa_name(Isa isa) {
  return isa == Isa::avx512 ? "AVX-512" : isa == Isa::avx2 ? "AVX2" : "interpreter";
}

Target choose_target(std::optional<Isa> wanted) {
  Target target = host_target();
  if (wanted && *wanted > target.isa) {
    log_line(
        concat("TESSERA_CPU_ISA: this host lacks ", isa_name(*wanted), "; using ", isa_name(target.isa)));
  } else if (wanted && *wanted < target.isa) {
    // The optional extensions were detected in their forms for the host's best ISA.
    target = {*wanted};
  }
  target.matrix_shapes = matrix_shapes(target.isa);
  return target;
}

void follow(const device::Settings& settings, device::Properties& properties) {
  try {
    if (!settings.profile.empty()) device::apply_profile(settings.profile, properties);
  } catch (const device::ProfileError& error) {
    log_line(concat("TESSERA_PROFILE: ignoring '", settings.profile, "': ", error.what()));
  }
  if (const uint32_t seed = properties.emulation.seed;
      seed != 0 && !settings.profile.ends_with(concat(':', seed))) {
    log_line(concat("scrambling with seed ", seed, "; TESSERA_PROFILE=", settings.profile, ':', seed,
                    " replays it"));
  }
  const uint32_t size = settings.subgroup_size.value_or(properties.subgroup_size);
  if (size >= properties.min_subgroup_size && size <= properties.max_subgroup_size) {
    properties.subgroup_size = size;
  } else {
    log_line(concat("TESSERA_SUBGROUP_SIZE: ignoring '", size, "'; this profile takes ",
                    properties.min_subgroup_size, " to ", properties.max_subgroup_size));
  }
}

class Adapter : public device::Adapter {
 public:
  explicit Adapter(const device::Settings& settings)
      : threads_(settings.threads), name_for_perf_(settings.debug.perf) {
    properties.target = choose_target(settings.cpu_isa);
    const std::string processor = processor_name();
    properties.name = concat("Tessera CPU (", processor, processor.empty() ? "" : ", ",
                             isa_name(properties.target.isa), ')');
    std::ranges::copy(std::string_view("Tessera CPU"), properties.uuid.begin());
    // The loader orders CPU devices by their IDs, and a program that takes the first may want to draw.
    properties.device_id = 0x7fffffff;
    properties.min_subgroup_size = 4;
    properties.max_subgroup_size = 128;
    properties.runs_on_host = true;
    properties.import_alignment = 16;
    properties.heaps = {{.size = total_memory(), .device_local = true, .host_visible = true}};
    follow(settings, properties);
  }

  std::unique_ptr<device::Device> open() const override {
    return std::make_unique<Device>(threads_ ? *threads_ : usable_threads(), name_for_perf_);
  }

  uint64_t available_memory(uint32_t) const override { return cpu::available_memory(); }

 private:
  std::optional<uint32_t> threads_;
  bool name_for_perf_;
};

}  // namespace

void discover(const device::Settings& settings, device::Discovery& discovery) {
  discovery.adapters.push_back(std::make_unique<Adapter>(settings));
}

}  // namespace tessera::cpu
