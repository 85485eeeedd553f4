// The first things that a compute driver must get right: IDs, constants, shared memory and addresses.
#include <numeric>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

CASE("compute.basic.double") {
  std::vector<uint32_t> values{1, 2, 3, 4};
  run(R"(layout(local_size_x = 4) in;
         BUFFER(0, uint, values);
         void main() { values[ID] *= 2; })",
      {values});
  expect_equal(values, {2, 4, 6, 8});
}

CASE("compute.basic.assembly") {
  std::vector<uint32_t> value{0};
  run(R"(OpCapability Shader
         OpMemoryModel Logical GLSL450
         OpEntryPoint GLCompute %main "main" %buffer
         OpExecutionMode %main LocalSize 1 1 1
         OpDecorate %Block Block
         OpMemberDecorate %Block 0 Offset 0
         OpDecorate %buffer DescriptorSet 0
         OpDecorate %buffer Binding 0
         %void = OpTypeVoid
         %function = OpTypeFunction %void
         %uint = OpTypeInt 32 0
         %zero = OpConstant %uint 0
         %answer = OpConstant %uint 42
         %Block = OpTypeStruct %uint
         %block_pointer = OpTypePointer StorageBuffer %Block
         %uint_pointer = OpTypePointer StorageBuffer %uint
         %buffer = OpVariable %block_pointer StorageBuffer
         %main = OpFunction %void None %function
         %entry = OpLabel
         %member = OpAccessChain %uint_pointer %buffer %zero
         OpStore %member %answer
         OpReturn
         OpFunctionEnd)",
      {value});
  expect_equal(value, {42});
}

CASE("compute.basic.constants") {
  const std::vector<float> x = random_values<float>(100, -4, 4);
  std::vector<float> y(128, 7), expected = y;
  for (size_t i = 0; i < x.size(); ++i) expected[i] = x[i] * 0.5f + 3;
  run(R"(layout(local_size_x_id = 0) in;
         layout(constant_id = 1) const float kBias = 0;
         layout(push_constant) uniform Push { uint count; float scale; };
         BUFFER(0, float, x);
         BUFFER(1, float, y);
         void main() { if (ID < count) y[ID] = x[ID] * scale + kBias; })",
      {x, y}, {.groups = {2}, .push = {100, 0.5f}, .specializations = {64, 3.0f}});
  expect_equal(y, expected);
}

void check_invocation_ids(Groups size) {
  const Groups groups{2, 3, 2};
  std::vector<uint32_t> expected;
  for (uint32_t z = 0; z < groups.z * size.z; ++z) {
    for (uint32_t y = 0; y < groups.y * size.y; ++y) {
      for (uint32_t x = 0; x < groups.x * size.x; ++x) {
        const uint32_t index = (z % size.z * size.y + y % size.y) * size.x + x % size.x;
        expected.insert(expected.end(),
                        {x / size.x, y / size.y, z / size.z, x % size.x, y % size.y, z % size.z, index});
      }
    }
  }
  std::vector<uint32_t> ids(expected.size());
  run(R"(layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
         struct Ids { uvec3 group; uvec3 local; uint index; };
         BUFFER(0, Ids, ids);
         void main() {
           uvec3 id = gl_GlobalInvocationID, total = gl_NumWorkGroups * gl_WorkGroupSize;
           ids[(id.z * total.y + id.y) * total.x + id.x] =
               Ids(gl_WorkGroupID, gl_LocalInvocationID, gl_LocalInvocationIndex);
         })",
      {ids}, {.groups = groups, .specializations = {size.x, size.y, size.z}});
  expect_equal(ids, expected);
}

CASES {
  for (const Groups size : {Groups{1, 1, 1}, {64, 1, 1}, {8, 8, 2}, {3, 5, 7}, {1, 33, 1}}) {
    add_case(concat("compute.ids.", size.x, "x", size.y, "x", size.z), [=] { check_invocation_ids(size); });
  }
}

CASE("compute.basic.shared_reverse") {
  std::vector<uint32_t> values(200), expected(200);
  std::iota(values.begin(), values.end(), 0);
  for (uint32_t i = 0; i < 200; ++i) expected[i] = i / 100 * 100 + 99 - i % 100;
  run(R"(layout(local_size_x = 100) in;
         BUFFER(0, uint, values);
         shared uint staged[100];
         void main() {
           staged[gl_LocalInvocationIndex] = values[ID];
           barrier();
           values[ID] = staged[99 - gl_LocalInvocationIndex];
         })",
      {values}, {.groups = {2}});
  expect_equal(values, expected);
}

CASE("compute.basic.device_address") {
  const Buffer target(device(), 4 * sizeof(uint32_t));
  const std::vector<uint64_t> address{target.address()};
  run(R"(layout(local_size_x = 4) in;
         layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
         BUFFER(0, Words, pointers);
         void main() { pointers[0].words[ID] = ID * ID; })",
      {address});
  expect_equal(target.read<uint32_t>(), {0, 1, 4, 9});
}

CASE("compute.basic.storage_image") {
  const Image image(device(), {VK_FORMAT_R32_UINT, {3, 2, 1}});
  std::vector<uint32_t> texels{10, 20, 30, 40, 50, 60};
  image.write(std::as_bytes(std::span(texels)));
  run(R"(layout(local_size_x = 3, local_size_y = 2) in;
         layout(binding = 0, r32ui) uniform uimage2D image;
         void main() {
           ivec2 at = ivec2(gl_GlobalInvocationID);
           imageStore(image, at, imageLoad(image, at) + at.x);
         })",
      {image.storage()});
  image.read(std::as_writable_bytes(std::span(texels)));
  expect_equal(texels, {10, 21, 32, 40, 51, 62});
}

}  // namespace
}  // namespace tessera::conformance
