// Builds the argument block from what the shader reads.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <optional>

#include "compiler/ir/walk.h"
#include "compiler/lower/memory.h"
#include "util/bits.h"

namespace tessera::lower {
namespace {

using namespace ir;

// Past this, descriptors are read through their tables, which keeps the block within a GPU's 4 KiB.
constexpr uint32_t kMaxDirectDescriptors = 32;
constexpr uint32_t kMaxPushConstantBytes = 256;

Value read(Builder& b, Type type, uint32_t offset) {
  const uint32_t align = std::min(16U, 1U << std::countr_zero(offset | 16));
  return b.load(type, b.unchecked(b.i64(0), offset), Space::argument, align, Access::read_only);
}

class ArgumentBlock {
 public:
  explicit ArgumentBlock(Shader& shader) : shader_(shader) {}

  // The first walk: sizes each argument.
  void note(const Instr* instr) {
    if (instr->op == Op::workgroup_count) need({ArgumentKind::group_count}, 3 * sizeof(uint32_t));
    if (instr->op == Op::constant_base) need({ArgumentKind::constant_data}, sizeof(uint64_t));
    if (instr->op == Op::descriptor_read) {
      const bool is_direct =
          instr->arg(0)->is_constant() && (sizes_.size() < kMaxDirectDescriptors ||
                                           instr->descriptor_kind() == DescriptorKind::report_buffer);
      if (!is_direct && !(instr->arg(0)->is_constant() && sizes_.contains(direct(instr)))) {
        need(table(instr), sizeof(DescriptorTable));
      } else {
        need(direct(instr), instr->byte_offset() + instr->type.bytes());
      }
    }
    for (Value arg : instr->args()) {
      if (arg->op == Op::push_constant_base)
        need({ArgumentKind::push_constants}, push_constant_extent(instr));
    }
  }

  void place() {
    for (const auto& [key, size] : sizes_) {
      const auto [kind, set, binding, index] = key;
      offsets_[key] =
          append({kind, set, binding, index, 0, kind == ArgumentKind::buffer ? kBufferSize : size});
    }
  }

  uint32_t append(Argument argument) {
    argument.offset = align_up(shader_.argument_size, 16);
    shader_.argument_size = argument.offset + argument.size;
    shader_.arguments.push_back(argument);
    return argument.offset;
  }

  Value lower(Builder& b, Instr* instr) {
    switch (instr->op) {
      case Op::workgroup_count:
        return read(b, Scalar::i32, offsets_[{ArgumentKind::group_count}] + 4 * instr->axis());
      case Op::push_constant_base: return b.i64(offsets_[{ArgumentKind::push_constants}]);
      case Op::constant_base:
        return b.iadd(read(b, Scalar::i64, offsets_[{ArgumentKind::constant_data}]), instr->byte_offset());
      case Op::descriptor_read: return lower_descriptor_read(b, instr);
      case Op::load: return instr->space() == Space::argument ? lower_push_constant(b, instr) : nullptr;
      default: return nullptr;
    }
  }

 private:
  struct Key {
    ArgumentKind kind;
    uint32_t set = 0, binding = 0, index = 0;
    auto operator<=>(const Key&) const = default;
  };
  static constexpr uint32_t kBufferSize = sizeof(BufferDescriptor);

  static Key direct(const Instr* read) {
    constexpr ArgumentKind kKinds[] = {ArgumentKind::buffer, ArgumentKind::image, ArgumentKind::sampler,
                                       ArgumentKind::report_buffer};
    return {kKinds[static_cast<unsigned>(read->descriptor_kind())], read->set(), read->binding(),
            static_cast<uint32_t>(read->arg(0)->bits())};
  }

  static Key table(const Instr* read) {
    constexpr ArgumentKind kKinds[] = {ArgumentKind::buffer_table, ArgumentKind::image_table,
                                       ArgumentKind::sampler_table};
    return {kKinds[static_cast<unsigned>(read->descriptor_kind())], read->set(), read->binding()};
  }

  // Where a load with a constant offset ends.
  static std::optional<uint64_t> constant_end(const Instr* instr) {
    if (instr->op != Op::load || !instr->arg(Role::offset)->is_constant()) return std::nullopt;
    return instr->arg(Role::offset)->bits() + instr->type.bytes();
  }

  static uint32_t push_constant_limit(const Instr* user) {
    const bool is_known = user->is(Trait::addressed) && user->arg(Role::limit)->is_constant();
    return std::min<uint64_t>(is_known ? user->arg(Role::limit)->bits() : kNoLimit, kMaxPushConstantBytes);
  }

  static uint32_t push_constant_extent(const Instr* user) {
    return align_up<uint32_t>(
        std::min<uint64_t>(constant_end(user).value_or(kNoLimit), push_constant_limit(user)), 4);
  }

  void need(Key key, uint32_t size) { sizes_[key] = std::max(sizes_[key], size); }

  Value lower_descriptor_read(Builder& b, const Instr* instr) {
    Value index = instr->arg(0);
    if (index->is_constant() && offsets_.contains(direct(instr))) {
      return read(b, instr->type, offsets_[direct(instr)] + instr->byte_offset());
    }
    // An index past the end gives a null descriptor.
    const uint32_t at = offsets_[table(instr)];
    Value count = read(b, Scalar::i32, at + offsetof(DescriptorTable, count));
    Value stride = read(b, Scalar::i32, at + offsetof(DescriptorTable, stride));
    const Address address{read(b, Scalar::i64, at + offsetof(DescriptorTable, address)),
                          b.iadd(b.imul(index, stride), instr->byte_offset()), b.imul(count, stride),
                          b.ult(index, count)};
    return b.load(instr->type, address, Space::global, byte_size(instr->type.scalar), Access::read_only);
  }

  // A push constant at a known place becomes an argument like any other.
  static Value lower_push_constant(Builder& b, Instr* load) {
    const Address address = load->address();
    if (address.limit->equals(kNoLimit) && address.base->equals(0)) return nullptr;
    const uint32_t limit = push_constant_limit(load);
    if (!address.base->is_constant() || constant_end(load).value_or(kNoLimit) > limit) {
      load->set_arg(Role::limit, b.umin(address.limit, limit));
      return load;
    }
    return read(b, load->type, address.base->bits() + address.offset->bits());
  }

  Shader& shader_;
  std::map<Key, uint32_t> sizes_;
  std::map<Key, uint32_t> offsets_;
};

}  // namespace

bool arguments(Shader& shader) {
  ArgumentBlock block(shader);
  for_each(shader.body(), [&](const Instr* instr) { block.note(instr); });
  block.place();
  return rewrite(shader, [&](Builder& b, Instr* instr) { return block.lower(b, instr); });
}

bool add_dispatch_base(Shader& shader) {
  const uint32_t offset =
      ArgumentBlock(shader).append({.kind = ArgumentKind::group_base, .size = 3 * sizeof(uint32_t)});
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::workgroup_id) return nullptr;
    return b.iadd(b.workgroup_id(instr->axis()), read(b, Scalar::i32, offset + 4 * instr->axis()));
  });
}

}  // namespace tessera::lower
