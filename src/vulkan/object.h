// What all Vulkan objects share, and the API's conventions for allocation, chains and arrays.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "vulkan/api.h"

namespace tessera::vulkan {

// A handle points at this, so it is every object's first base, and no object has virtual functions.
struct Object {
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // The loader checks this value in a dispatchable object, then replaces it with its own pointer.
  uintptr_t loader_data = 0x01CDC0DE;
  std::vector<std::pair<uint64_t, uint64_t>> private_data;  // by PrivateDataSlot::id
};

class Allocator {
 public:
  // The callbacks that a command was given, or else its parent's.
  Allocator overridden_by(const VkAllocationCallbacks* callbacks) const {
    Allocator result = *this;
    if (callbacks) result.callbacks_ = *callbacks;
    return result;
  }

  template <class T, class... Arguments>
  T* create(VkSystemAllocationScope scope, Arguments&&... arguments) const {
    static_assert(alignof(T) <= kAlignment);
    void* memory = allocate(sizeof(T), scope);
    try {
      return new (memory) T(std::forward<Arguments>(arguments)...);
    } catch (...) {
      free(memory);
      throw;
    }
  }

  template <class T>
  void destroy(T* object) const {
    if (!object) return;
    object->~T();
    free(object);
  }

  // The result must not outlive this allocator.
  template <class T, class... Arguments>
  auto create_owned(Arguments&&... arguments) const {
    auto deleter = [this](T* object) { destroy(object); };
    return std::unique_ptr<T, decltype(deleter)>(
        create<T>(VK_SYSTEM_ALLOCATION_SCOPE_OBJECT, std::forward<Arguments>(arguments)...), deleter);
  }

 private:
  static constexpr size_t kAlignment = alignof(std::max_align_t);

  void* allocate(size_t size, VkSystemAllocationScope scope) const {
    if (!callbacks_.pfnAllocation) return operator new(size);
    void* memory = callbacks_.pfnAllocation(callbacks_.pUserData, size, kAlignment, scope);
    if (!memory) throw std::bad_alloc();
    return memory;
  }

  void free(void* memory) const {
    if (!callbacks_.pfnFree) return operator delete(memory);
    callbacks_.pfnFree(callbacks_.pUserData, memory);
  }

  VkAllocationCallbacks callbacks_{};
};

// The objects that a pool has handed out. Those that are left die with it.
template <class T>
class Children {
 public:
  explicit Children(const Allocator& allocator) : allocator_(allocator) {}
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children() { clear(); }

  template <class... Arguments>
  T* add(Arguments&&... arguments) {
    auto child = allocator_.create_owned<T>(std::forward<Arguments>(arguments)...);
    child->index_in_pool = children_.size();
    children_.push_back(child.get());
    return child.release();
  }

  void remove(T* child) {
    if (!child) return;
    children_.back()->index_in_pool = child->index_in_pool;
    children_[child->index_in_pool] = children_.back();
    children_.pop_back();
    allocator_.destroy(child);
  }

  void clear() {
    for (T* child : children_) allocator_.destroy(child);
    children_.clear();
  }

  // Fills `handles` with make(index), or, if one throws, with nulls.
  template <class Handle, class Make>
  void add_all(std::span<Handle> handles, const Make& make) {
    std::ranges::fill(handles, nullptr);
    try {
      for (size_t i = 0; i < handles.size(); ++i) handles[i] = handle(make(i));
    } catch (...) {
      for (Handle& made : handles) remove(from(std::exchange(made, nullptr)));
      throw;
    }
  }

  std::span<T* const> all() const { return children_; }

 private:
  Allocator allocator_;
  std::vector<T*> children_;
};

// The struct of a given type in a pNext chain, or null.
template <class Struct>
const Struct* find(const void* chain) {
  const auto* link = static_cast<const VkBaseInStructure*>(chain);
  while (link && link->sType != StructureType<Struct>::value) link = link->pNext;
  return reinterpret_cast<const Struct*>(link);
}

template <class Struct>
Struct* find_output(void* chain) {
  return const_cast<Struct*>(find<Struct>(chain));
}

// Answers a query that is made twice, for the count and then for the items. Calls write(item, index).
template <class Item, class Write>
VkResult enumerate(size_t available, uint32_t* count, Item* items, const Write& write) {
  *count = static_cast<uint32_t>(items ? std::min<size_t>(available, *count) : available);
  for (uint32_t i = 0; items && i < *count; ++i) write(items[i], i);
  return *count < available ? VK_INCOMPLETE : VK_SUCCESS;
}

template <size_t kSize>
void copy_text(char (&to)[kSize], std::string_view text) {
  std::fill(to + text.copy(to, kSize - 1), to + kSize, '\0');
}

}  // namespace tessera::vulkan
