// Disjoint sets of small integers.
#pragma once

#include <cstdint>
#include <vector>

namespace tessera {

// Every integer starts in a set of its own.
class UnionFind {
 public:
  uint32_t find(uint32_t item) {
    if (item >= parents_.size()) return item;
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  // The representative of `kept` stands for the union.
  void unite(uint32_t kept, uint32_t absorbed) {
    while (parents_.size() <= kept || parents_.size() <= absorbed) {
      parents_.push_back(static_cast<uint32_t>(parents_.size()));
    }
    parents_[find(absorbed)] = find(kept);
  }

 private:
  std::vector<uint32_t> parents_;
};

}  // namespace tessera
