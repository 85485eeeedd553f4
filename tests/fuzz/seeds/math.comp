// Every width of number, built-in functions and ordinary matrices.
#version 460
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_integer_dot_product : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 16) in;
struct Item { f16vec2 halves; i8vec4 bytes; int16_t small; uint64_t wide; double real; vec3 point; uint word; };
layout(binding = 0) buffer Data { layout(row_major) mat3 turn; Item items[]; };

void main() {
  Item item = items[gl_GlobalInvocationID.x];
  int exponent;
  item.point = normalize(inverse(turn) * item.point) * atan(item.point.x, frexp(item.point.y, exponent));
  item.halves = exp(item.halves.yx) / f16vec2(bfloat16_t(item.real), floate4m3_t(item.point.z));
  item.bytes = abs(item.bytes) / item.bytes.wzyx >> int8_t(exponent);
  item.small = int16_t(dotEXT(item.bytes, item.bytes) % 7 + findMSB(item.word));
  item.wide = item.wide % 10 + uint64_t(item.real) / item.word;
  item.real = sqrt(item.real) / mod(double(item.wide), 3.0);
  item.word = bitfieldInsert(packHalf2x16(sin(item.point.xy)), packUnorm4x8(log(item.point.xyzx)), exponent, 4);
  items[gl_GlobalInvocationID.x] = item;
}
