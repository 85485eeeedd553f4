// Picks the widest built-in kernel that a transfer's alignment allows, and cuts it to the limits of a grid.
#include "device/hopper/batch.h"

#include <algorithm>
#include <cstring>

#include "util/bits.h"

namespace tessera::hopper {
namespace {

// The built-in kernels count bytes in 32 bits.
constexpr uint64_t kMaxBytes = 1U << 31;
constexpr uint32_t kMaxRows = 65535;

uint32_t groups_for(uint64_t bytes, uint32_t unit) {
  return static_cast<uint32_t>(divide_up(bytes, uint64_t{unit} * kBuiltinInvocations));
}

}  // namespace

void Batch::clear() {
  contents_.list.clear();
  contents_.arguments.clear();
  after_barrier_ = true;
}

std::byte* Batch::add(const device::Program& program, std::array<uint32_t, 3> groups,
                      const std::byte* arguments) {
  std::vector<std::byte>& all = contents_.arguments;
  const auto start = static_cast<uint32_t>(all.size());
  all.insert(all.end(), arguments, arguments + program.kernel().argument_size);
  contents_.list.push_back({static_cast<const HopperProgram*>(&program), groups, start, after_barrier_});
  after_barrier_ = false;
  return all.data() + start;
}

// Their argument block is their push constants, rounded up.
template <class Arguments>
void Batch::add_builtin(Builtin which, std::array<uint32_t, 3> groups, const Arguments& arguments) {
  std::array<std::byte, align_up(sizeof(Arguments), 16)> block{};
  std::memcpy(block.data(), &arguments, sizeof arguments);
  add(device_.builtin(which), groups, block.data());
}

void Batch::add(const device::Copy& copy) {
  uint64_t bits = copy.to.address | copy.from.address | copy.row_size;
  if (copy.rows > 1) bits |= copy.to.row_pitch | copy.from.row_pitch;
  if (copy.slices > 1) bits |= copy.to.slice_pitch | copy.from.slice_pitch;
  const uint32_t unit = bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 1;
  const Builtin which = unit == 16 ? Builtin::copy_16 : unit == 4 ? Builtin::copy_4 : Builtin::copy_1;
  for (uint64_t slice = 0; slice < copy.slices; slice += kMaxRows) {
    for (uint64_t row = 0; row < copy.rows; row += kMaxRows) {
      for (uint64_t done = 0; done < copy.row_size; done += kMaxBytes) {
        auto start = [&](const device::Copy::Side& side) {
          return side.address + slice * side.slice_pitch + row * side.row_pitch + done;
        };
        auto part = [](uint64_t left, uint64_t most) { return static_cast<uint32_t>(std::min(left, most)); };
        const uint32_t size = part(copy.row_size - done, kMaxBytes);
        add_builtin(
            which,
            {groups_for(size, unit), part(copy.rows - row, kMaxRows), part(copy.slices - slice, kMaxRows)},
            CopyArguments{start(copy.to), copy.to.row_pitch, copy.to.slice_pitch, start(copy.from),
                          copy.from.row_pitch, copy.from.slice_pitch, size});
      }
    }
  }
}

void Batch::add(const device::Fill& fill) {
  const uint32_t unit = (fill.address | fill.size) % 16 == 0 ? 16 : 4;
  FillArguments arguments{};
  for (size_t i = 0; i < arguments.pattern.size(); ++i)
    arguments.pattern[i] = fill.pattern[i % fill.pattern_words];
  for (uint64_t done = 0; done < fill.size; done += kMaxBytes) {
    arguments.to = fill.address + done;
    arguments.size = static_cast<uint32_t>(std::min(fill.size - done, kMaxBytes));
    add_builtin(unit == 16 ? Builtin::fill_16 : Builtin::fill_4, {groups_for(arguments.size, unit), 1, 1},
                arguments);
  }
}

void Batch::add(const device::Update& update, std::span<const std::byte> data) {
  UpdateArguments arguments{};
  for (size_t done = 0; done < update.size; done += arguments.size) {
    arguments.to = update.address + done;
    arguments.size = static_cast<uint32_t>(std::min(update.size - done, arguments.data.size()));
    std::memcpy(arguments.data.data(), &data[update.data + done], arguments.size);
    add_builtin(Builtin::update, {groups_for(arguments.size, 1), 1, 1}, arguments);
  }
}

void Batch::add(const device::Timestamp& timestamp) {
  add_barrier();
  add_builtin(Builtin::timestamp, {1, 1, 1}, TimestampArguments{timestamp.address});
  add_barrier();
}

LaunchParameters::LaunchParameters(const Launches& launches, const Launch& launch)
    : KernelNode{.function = launch.program->function(),
                 .grid = {launch.groups[0], launch.groups[1], launch.groups[2]},
                 .block = {launch.program->kernel().launch_size, 1, 1},
                 .shared_bytes = launch.program->kernel().workgroup_memory},
      block_of_arguments(const_cast<std::byte*>(launches.arguments_of(launch).data())) {
  if (launch.program->kernel().argument_size != 0) parameters = &block_of_arguments;
}

void launch_each(const cuda::Gpu& gpu, const Launches& launches, cuda::Stream stream) {
  for (const Launch& launch : launches.list) {
    const LaunchParameters p(launches, launch);
    gpu.check(gpu.launch(p.function, p.grid[0], p.grid[1], p.grid[2], p.block[0], 1, 1, p.shared_bytes,
                         stream, p.parameters, nullptr),
              "launching a kernel");
  }
}

}  // namespace tessera::hopper
