// Registers the cases with GoogleTest, owns the devices that they share, and runs their shaders.
#include "conformance/harness.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <utility>

namespace tessera::conformance {
namespace {

// GoogleTest's way to keep state from one test to the next.
class Session : public testing::Environment {
 public:
  static Session& get() {
    static auto* const session = static_cast<Session*>(testing::AddGlobalTestEnvironment(new Session));
    return *session;
  }

  const Instance& instance() {
    if (!instance_)
      instance_ =
          std::make_unique<Instance>(InstanceOptions{validate, [this](const Message& m) { receive(m); }});
    return *instance_;
  }

  const Device& device(bool robust) {
    std::unique_ptr<Device>& slot = devices_[robust];
    if (!slot) slot = std::make_unique<Device>(instance(), instance().choose_device(), robust);
    return *slot;
  }

  std::vector<std::string> take_messages() {
    const std::lock_guard lock(mutex_);
    return std::exchange(messages_, {});
  }

  void drop_devices() {
    for (std::unique_ptr<Device>& slot : devices_) slot.reset();
  }

  void swap_connections() {
    std::swap(instance_, other_instance_);
    std::swap(devices_, other_devices_);
  }

  void TearDown() override {
    drop_devices();
    instance_.reset();
  }

  bool validate = true;
  std::atomic<bool> ignore_errors = false;

 private:
  void receive(const Message& message) {
    if (message.id == "Loader Message") return;
    if (message.id == "Tessera") {
      const std::lock_guard lock(mutex_);
      messages_.emplace_back(message.text);
    } else if (message.severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT && !ignore_errors) {
      ADD_FAILURE() << message.id << ": " << message.text;
    }
  }

  std::unique_ptr<Instance> instance_, other_instance_;
  std::unique_ptr<Device> devices_[2], other_devices_[2];
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

class Case : public testing::Test {
 public:
  explicit Case(std::function<void()> body) : body_(std::move(body)) {}

  void TestBody() override {
    Session& session = Session::get();
    session.take_messages();
    session.ignore_errors = false;
    try {
      body_();
    } catch (const NotSupported& reason) {
      GTEST_SKIP() << reason.what();
    } catch (const Error& error) {
      // Later cases deserve a device that works.
      if (error.result() == VK_ERROR_DEVICE_LOST) session.drop_devices();
      FAIL() << error.what();
    }
  }

 private:
  std::function<void()> body_;
};

struct Block {
  const char* name;
  void (*run)();
};

// Blocks run from main(), so that they may use any constant of their file.
std::vector<Block>& blocks() {
  static std::vector<Block> list;
  return list;
}

bool device_is_named(std::string_view part) {
  const Instance instance;
  if (instance.physical_devices().empty()) return false;
  const Capabilities device(instance, instance.choose_device());
  return std::string_view(device.properties.deviceName).find(part) != std::string_view::npos;
}

}  // namespace

void add_case(const std::string& name, std::function<void()> body) {
  const size_t dot = name.rfind('.');
  testing::RegisterTest(name.substr(0, dot).c_str(), name.substr(dot + 1).c_str(), nullptr, nullptr, __FILE__,
                        __LINE__, [body = std::move(body)] { return new Case(body); });
}

bool add_block(const char* name, void (*block)()) noexcept {
  blocks().push_back({name, block});
  return true;
}

ScopedSettings::ScopedSettings(std::vector<std::string> assignments) {
  const VkPhysicalDeviceProperties& usual = device().capabilities().properties;
  if (!std::string_view(usual.deviceName).starts_with("Tessera CPU"))
    throw NotSupported("this is for Tessera's CPU device");
  assignments.insert(assignments.begin(), {"TESSERA_PROFILE=", "TESSERA_SUBGROUP_SIZE=", "TESSERA_CHECK="});
  for (const std::string& assignment : assignments) {
    const std::string name = assignment.substr(0, assignment.find('='));
    const char* old = std::getenv(name.c_str());
    saved_.emplace(saved_.begin(), name, old ? std::optional<std::string>(old) : std::nullopt);
    setenv(name.c_str(), assignment.substr(name.size() + 1).c_str(), 1);
  }
  Session::get().swap_connections();
}

ScopedSettings::~ScopedSettings() {
  Session::get().TearDown();
  Session::get().swap_connections();
  for (const auto& [name, value] : saved_)
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

const Instance& instance() { return Session::get().instance(); }
const Device& device() { return Session::get().device(false); }
const Device& robust_device() { return Session::get().device(true); }
std::vector<std::string> take_messages() { return Session::get().take_messages(); }
void ignore_validation_errors() { Session::get().ignore_errors = true; }

void run(std::string_view source, const std::vector<Binding>& bindings, const RunOptions& options) {
  run(to_spirv(source), bindings, options);
}

void run(std::span<const uint32_t> spirv, const std::vector<Binding>& bindings, const RunOptions& options) {
  const Device& target = options.robust ? robust_device() : device();
  std::vector<std::optional<Buffer>> buffers(bindings.size());
  std::vector<Descriptor> descriptors;
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (!bindings[i].input.empty()) buffers[i].emplace(target, bindings[i].input);
    descriptors.push_back(buffers[i] ? buffers[i]->storage() : bindings[i].descriptor);
  }
  const Pipeline pipeline(target, {spirv, descriptors, options.specializations, options.subgroup_size});
  target.execute(
      [&](VkCommandBuffer commands) { pipeline.dispatch(commands, options.groups, options.push); });
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (!bindings[i].output.empty()) buffers[i]->read(bindings[i].output);
  }
}

std::vector<uint64_t> random_bits(size_t count, uint32_t seed) {
  std::vector<uint64_t> bits(count);
  std::ranges::generate(bits, std::mt19937_64(seed));
  return bits;
}

void report_differences(size_t actual_count, size_t expected_count, FunctionRef<bool(size_t)> differs,
                        FunctionRef<std::string(size_t)> describe) {
  constexpr size_t kShown = 8;
  ASSERT_EQ(actual_count, expected_count);
  std::string shown;
  size_t wrong = 0;
  for (size_t i = 0; i < actual_count; ++i) {
    if (differs(i) && wrong++ < kShown) shown += concat("\n  [", i, "] is ", describe(i));
  }
  if (wrong) ADD_FAILURE() << wrong << " of " << actual_count << " values are wrong:" << shown;
}

}  // namespace tessera::conformance

int main(int argc, char** argv) {
  using namespace tessera::conformance;
  testing::InitGoogleTest(&argc, argv);
  bool declined = false;
  std::string_view device_name;
  for (const std::string_view argument : std::span(argv + 1, argv + argc)) {
    if (argument == "--no-validation") {
      declined = true;
    } else if (argument.starts_with("--only-on=")) {
      device_name = argument.substr(argument.find('=') + 1);
    } else {
      std::fputs("usage: conformance [GoogleTest's options] [--no-validation] [--only-on=DEVICE_NAME]\n",
                 stderr);
      return 2;
    }
  }
  if (!device_name.empty() && !device_is_named(device_name)) {
    constexpr int kSkipped = 77;
    std::puts(tessera::concat("Skipped: there is no ", device_name, " device here.").c_str());
    return kSkipped;
  }
  Session::get().validate = !declined && has_validation_layer();
  if (!declined && !Session::get().validate) std::puts("Validation is skipped: its layer was not found.");

  for (const Block& block : blocks()) block.name ? add_case(block.name, block.run) : block.run();
  return RUN_ALL_TESTS();
}
