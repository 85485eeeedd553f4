// Memory straight from the operating system.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

namespace tessera::cpu {

// Zeroed, readable and writable at first. Large ones ask for huge pages.
class Pages {
 public:
  Pages() = default;
  // Throws std::bad_alloc.
  explicit Pages(size_t size);
  Pages(Pages&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Pages& operator=(Pages&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pages();

  // The pages are never writable and executable at once.
  static Pages with_code(std::span<const std::byte> code);

  std::byte* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tessera::cpu
