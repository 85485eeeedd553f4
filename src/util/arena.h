// A bump allocator for objects that die together and need no destructor.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace tessera {

class Arena {
 public:
  template <class T>
  T* make() {
    return array<T>(1).data();
  }

  // The elements are value-initialised.
  template <class T>
  std::span<T> array(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    T* items = static_cast<T*>(allocate(count * sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
    for (size_t i = 0; i < count; ++i) new (items + i) T();
    return {items, count};
  }

 private:
  static constexpr size_t kAlignment = 8;

  void* allocate(size_t size) {
    size = (size + kAlignment - 1) & ~(kAlignment - 1);
    if (size > left_) grow(size);
    left_ -= size;
    next_ += size;
    return next_ - size;
  }
  void grow(size_t size);

  std::vector<std::unique_ptr<std::byte[]>> chunks_;
  std::byte* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace tessera
