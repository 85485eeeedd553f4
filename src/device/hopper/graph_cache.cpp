// Builds, patches and evicts graphs.
#include "device/hopper/graph_cache.h"

#include <algorithm>
#include <cstring>

namespace tessera::hopper {
namespace {

constexpr size_t kFewestLaunches = 3;
constexpr size_t kMostEntries = 256;
// Launches with no barrier between them form this many chains, which bounds the edges at the next barrier.
constexpr size_t kChains = 4;

}  // namespace

void GraphCache::launch(const Launches& launches, bool may_repeat, cuda::Stream stream) {
  if (launches.list.size() < kFewestLaunches) return launch_each(gpu_, launches, stream);
  shape_.clear();
  for (const Launch& launch : launches.list)
    shape_.push_back(launch.program->id() * 2 + launch.after_barrier);
  auto found =
      std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.shape == shape_; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    // libcuda keeps a graph that is still running until it ends.
    if (entries_.size() == kMostEntries) entries_.pop_back();
    entries_.push_front({shape_});
    if (!may_repeat) return launch_each(gpu_, launches, stream);
  }
  Entry& entry = entries_.front();
  if (entry.executable) {
    patch(entry, launches);
  } else {
    build(entry, launches);
  }
  gpu_.check(gpu_.launch_graph(entry.executable.get(), stream), "launching a graph");
}

void GraphCache::build(Entry& entry, const Launches& launches) const {
  cuda::Graph graph = nullptr;
  gpu_.check(gpu_.create_graph(&graph, 0), "creating a graph");
  entry.graph = gpu_.own(graph, gpu_.destroy_graph);
  entry.nodes.resize(launches.list.size());
  size_t group_start = 0;
  std::span<const cuda::GraphNode> before_barrier;
  for (size_t i = 0; i < launches.list.size(); ++i) {
    if (launches.list[i].after_barrier) {
      before_barrier = std::span(entry.nodes).first(i).last(std::min(i - group_start, kChains));
      group_start = i;
    }
    const std::span<const cuda::GraphNode> after =
        i - group_start < kChains ? before_barrier : std::span(entry.nodes).subspan(i - kChains, 1);
    const LaunchParameters parameters(launches, launches.list[i]);
    gpu_.check(gpu_.add_node(&entry.nodes[i], graph, after.empty() ? nullptr : after.data(), after.size(),
                             &parameters),
               "adding to a graph");
  }
  cuda::GraphExec executable = nullptr;
  gpu_.check(gpu_.instantiate(&executable, graph, 0), "instantiating a graph");
  entry.executable = gpu_.own(executable, gpu_.destroy_exec);
  entry.current = launches;
}

// Launches already on the stream keep the old parameters.
void GraphCache::patch(Entry& entry, const Launches& launches) const {
  for (size_t i = 0; i < launches.list.size(); ++i) {
    const Launch& launch = launches.list[i];
    const std::span<const std::byte> wanted = launches.arguments_of(launch);
    std::byte* held = entry.current.arguments.data() + launch.arguments;
    if (launch.groups == entry.current.list[i].groups && std::equal(wanted.begin(), wanted.end(), held))
      continue;
    const LaunchParameters parameters(launches, launch);
    gpu_.check(gpu_.update_node(entry.executable.get(), entry.nodes[i], &parameters), "updating a graph");
    entry.current.list[i].groups = launch.groups;
    std::copy(wanted.begin(), wanted.end(), held);
  }
}

}  // namespace tessera::hopper
