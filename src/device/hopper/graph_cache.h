// Runs launches as CUDA graphs, which start a dependent kernel several times sooner than a stream does.
//
// Graphs belong to no command buffer. They are found by their shape (the kernels and the barriers), and only
// the nodes whose arguments changed are patched, so a program that records the same work afresh gains too.
#pragma once

#include <list>
#include <vector>

#include "device/hopper/batch.h"

namespace tessera::hopper {

class GraphCache {
 public:
  explicit GraphCache(const cuda::Gpu& gpu) : gpu_(gpu) {}

  // Building a graph costs more than one run saves, so work that `may_repeat` gets one at once and other
  // work when its shape comes again.
  void launch(const Launches& launches, bool may_repeat, cuda::Stream stream);

 private:
  struct Entry {
    std::vector<uint64_t> shape;
    Launches current;  // Its programs may be gone; it is read only through launches of the same shape.
    std::vector<cuda::GraphNode> nodes;
    cuda::Gpu::Owned<cuda::Graph> graph;
    cuda::Gpu::Owned<cuda::GraphExec> executable;
  };

  void build(Entry& entry, const Launches& launches) const;
  void patch(Entry& entry, const Launches& launches) const;

  const cuda::Gpu& gpu_;
  std::list<Entry> entries_;  // The latest used first.
  std::vector<uint64_t> shape_;
};

}  // namespace tessera::hopper
