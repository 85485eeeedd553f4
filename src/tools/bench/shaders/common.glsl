// What every benchmark shader starts with.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require

#define INPUT(index, type, name) layout(binding = index) readonly buffer Input##name { type name[]; }
#define OUTPUT(index, type, name) layout(binding = index) buffer Output##name { type name[]; }
