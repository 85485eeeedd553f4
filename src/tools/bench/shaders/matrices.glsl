// What the cooperative-matrix shaders share. The build defines ELEMENT, ELEMENT_BYTES and SUM.
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x_id = 0) in;
// The shape of one multiply.
layout(constant_id = 1) const uint kM = 16;
layout(constant_id = 2) const uint kN = 16;
layout(constant_id = 3) const uint kK = 16;
layout(push_constant) uniform Push { uint side; };
OUTPUT(2, SUM, c);

#define MATRIX_A(scope) coopmat<ELEMENT, scope, kM, kK, gl_MatrixUseA>
#define MATRIX_B(scope) coopmat<ELEMENT, scope, kK, kN, gl_MatrixUseB>
#define MATRIX_C(scope) coopmat<SUM, scope, kM, kN, gl_MatrixUseAccumulator>
