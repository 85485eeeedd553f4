// Control flow, calls, composites, tables, pointers and atomics.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_atomic_float2 : require
layout(local_size_x = 24, local_size_y = 2) in;
layout(constant_id = 0) const int kLength = 3;
layout(buffer_reference) buffer Node;
layout(buffer_reference) buffer Node { Node next; uint value; };
layout(push_constant) uniform Push { Node head; uint count; };
layout(binding = 0) buffer Data { float least; uint words[]; } data[2];
struct Pair { bvec2 flags; uint items[kLength * 2]; };
const uint kTable[] = {3, 1, 4, 1, 5, 9, 2, 6};
shared uint tile[48] = {};
uint big[600];

uint walk(inout Pair pair, Node node) {
  for (uint i = 0; i < count; ++i, node = node.next) {
    switch (node.value & 7) {
      case 0: continue;
      case 1: pair.items[i] += kTable[i];
      default: if (pair.flags[i & 1]) return i; break;
    }
    pair.flags = not(pair.flags);
  }
  return pair.items[1];
}

void main() {
  uint id = gl_LocalInvocationIndex;
  Pair pair = {};
  big[id] = walk(pair, head);
  uint copy[600] = big;
  do atomicAdd(tile[gl_LocalInvocationID.x], copy[count]); while (--id % 5 != 0);
  barrier();
  atomicMin(data[0].least, float(data[0].words.length()));
  data[nonuniformEXT(id & 1)].words[gl_GlobalInvocationID.y] = atomicCompSwap(tile[id], 1, 2);
}
