#include "vulkan/kernel_codec.h"

#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <type_traits>

#include "vulkan/build_id.h"

namespace tessera::vulkan {
namespace {

template <class T>
concept Plain = std::has_unique_object_representations_v<T> && !requires(T value) {
  value.size();
};

// Each list of members serves for writing and for reading. The structured bindings stop compiling when a
// member is added, so that none can be forgotten.
template <class Archive>
void members(Archive& archive, Specialization& specialization) {
  auto& [id, bits] = specialization;
  archive(id, bits);
}

template <class Archive>
void members(Archive& archive, MatrixShape& shape) {
  auto& [m, n, k, a, b, c, a_signed, b_signed, c_signed, saturating, invocations, flexible] = shape;
  archive(m, n, k, a, b, c, a_signed, b_signed, c_signed, saturating, invocations, flexible);
}

template <class Archive>
void members(Archive& archive, Target& target) {
  auto& [isa, extensions, matrix_shapes] = target;
  archive(isa, extensions, matrix_shapes);
}

template <class Archive>
void members(Archive& archive, MatrixLayout& layout) {
  auto& [use, element_bits, invocation, element] = layout;
  archive(use, element_bits, invocation, element);
}

template <class Archive>
void members(Archive& archive, Emulation& emulation) {
  auto& [layouts, multiprocessors, warps_per_multiprocessor, seed] = emulation;
  archive(layouts, multiprocessors, warps_per_multiprocessor, seed);
}

template <class Archive>
void members(Archive& archive, CompileOptions& options) {
  auto& [target, entry_point, specializations, subgroup_size, robust_buffers, dispatch_base,
         max_shared_memory, check, emulation, keep_text, debug] = options;
  archive(target, entry_point, specializations, subgroup_size, robust_buffers, dispatch_base,
          max_shared_memory, check, emulation, keep_text, debug.validate, debug.spill, debug.serialize);
}

template <class Archive>
void members(Archive& archive, Argument& argument) {
  auto& [kind, set, binding, index, offset, size] = argument;
  archive(kind, set, binding, index, offset, size);
}

template <class Archive>
void members(Archive& archive, Statistic& statistic) {
  auto& [name, value] = statistic;
  archive(name, value);
}

template <class Archive>
void members(Archive& archive, FaultSite& site) {
  auto& [fault, place, operation, problem] = site;
  archive(fault, place, operation, problem);
}

template <class Archive>
void members(Archive& archive, PrintFormat& format) {
  auto& [text, arguments] = format;
  archive(text, arguments);
}

template <class Archive>
void members(Archive& archive, ReportLayout& layout) {
  auto& [sites, formats] = layout;
  archive(sites, formats);
}

template <class Archive>
void members(Archive& archive, Kernel& kernel) {
  auto& [name, isa, code, workgroup_size, subgroup_size, launch_size, workgroup_memory, arguments,
         argument_size, constant_data, reports, statistics, ir, assembly] = kernel;
  archive(name, isa, code, workgroup_size, subgroup_size, launch_size, workgroup_memory, arguments,
          argument_size, constant_data, reports, statistics, ir, assembly);
}

class Writer {
 public:
  template <class... Values>
  void operator()(const Values&... values) {
    (write(values), ...);
  }

  std::vector<std::byte> bytes;

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (Plain<T>) {
      write_bytes(std::as_bytes(std::span(&value, 1)));
    } else if constexpr (!requires { value.size(); }) {
      members(*this, const_cast<T&>(value));
    } else {
      write(uint64_t{value.size()});
      if constexpr (Plain<typename T::value_type>) return write_bytes(std::as_bytes(std::span(value)));
      for (const auto& item : value) write(item);
    }
  }

  void write_bytes(std::span<const std::byte> more) { bytes.insert(bytes.end(), more.begin(), more.end()); }
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  bool read_exactly_all() const { return !failed_ && rest_.empty(); }

 private:
  template <class T>
  void read(T& value) {
    if constexpr (Plain<T>) {
      read_bytes(std::as_writable_bytes(std::span(&value, 1)));
    } else if constexpr (!requires { value.size(); }) {
      members(*this, value);
    } else {
      uint64_t count = 0;
      read(count);
      failed_ |= count > rest_.size();
      if (failed_) return;
      if constexpr (requires { value.resize(count); }) value.resize(count);
      if constexpr (Plain<typename T::value_type>)
        return read_bytes(std::as_writable_bytes(std::span(value)));
      for (auto& item : value) read(item);
    }
  }

  void read_bytes(std::span<std::byte> to) {
    failed_ |= to.size() > rest_.size();
    if (failed_) return;
    std::copy_n(rest_.begin(), to.size(), to.begin());
    rest_ = rest_.subspan(to.size());
  }

  std::span<const std::byte> rest_;
  bool failed_ = false;
};

struct EntryHeader {
  uint64_t checksum;  // of all that follows it in the entry
  uint64_t size;      // of the whole entry
  std::array<uint8_t, 16> build;
  CacheKey key;
};

uint64_t checksum(std::span<const std::byte> entry) {
  const std::span covered = entry.subspan(sizeof(EntryHeader::checksum));
  return XXH3_64bits(covered.data(), covered.size());
}

}  // namespace

std::string to_string(const CacheKey& key) {
  char text[33];
  std::snprintf(text, sizeof(text), "%016" PRIx64 "%016" PRIx64, key.high, key.low);
  return text;
}

CacheKey cache_key(std::span<const uint32_t> spirv, const CompileOptions& options) {
  Writer writer;
  writer(build_id(), options, XXH3_128bits(spirv.data(), spirv.size_bytes()));
  const XXH128_hash_t hash = XXH3_128bits(writer.bytes.data(), writer.bytes.size());
  return {hash.high64, hash.low64};
}

std::vector<std::byte> encode_entry(const CacheKey& key, const Kernel& kernel) {
  Writer writer;
  EntryHeader header{0, 0, build_id(), key};
  writer(header, kernel);
  header.size = writer.bytes.size();
  std::memcpy(writer.bytes.data(), &header, sizeof(header));
  header.checksum = checksum(writer.bytes);
  std::memcpy(writer.bytes.data(), &header, sizeof(header));
  return std::move(writer.bytes);
}

std::optional<CacheEntry> decode_entry(std::span<const std::byte>& bytes) {
  EntryHeader header{};
  if (bytes.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof(header));
  if (header.size < sizeof(header) || header.size > bytes.size() || header.build != build_id())
    return std::nullopt;
  const std::span entry = bytes.first(header.size);
  if (header.checksum != checksum(entry)) return std::nullopt;

  auto kernel = std::make_shared<Kernel>();
  Reader reader(entry.subspan(sizeof(header)));
  reader(*kernel);
  if (!reader.read_exactly_all()) return std::nullopt;
  bytes = bytes.subspan(header.size);
  return CacheEntry{header.key, std::move(kernel)};
}

}  // namespace tessera::vulkan
