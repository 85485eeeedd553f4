// The multiplies that each ISA supports, and the refusal of all others.
#include "compiler/lower/cmat/shapes.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "compiler/ir/walk.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera {
namespace {

struct Size {
  uint16_t m, n, k;
  uint16_t invocations = 0;
  bool flexible = false;
};

// K is for 16-bit and wider inputs; 8-bit inputs have twice as much. Clients take the first that suits them.
constexpr Size kSizes[] = {
    {16, 16, 16},
    {16, 8, 16},
    {16, 8, 8},
    {8, 8, 8},
    {16, 16, 16, 0, true},
    {16, 16, 16, 32, true},
    {16, 16, 16, 64, true},
    {32, 16, 16, 128, true},
    {32, 32, 16, 256, true},
};

void add_types(std::vector<MatrixShape>& shapes, Size size, bool with_f32) {
  auto add = [&](Scalar a, Scalar b, Scalar c) -> MatrixShape& {
    const auto k = static_cast<uint16_t>(ir::bit_size(a) == 8 ? 2 * size.k : size.k);
    shapes.push_back(
        {size.m, size.n, k, a, b, c, false, false, false, false, size.invocations, size.flexible});
    return shapes.back();
  };
  add(Scalar::f16, Scalar::f16, Scalar::f16);
  add(Scalar::f16, Scalar::f16, Scalar::f32);
  add(Scalar::bf16, Scalar::bf16, Scalar::f32);
  for (Scalar input : {Scalar::e4m3, Scalar::e5m2}) {
    for (Scalar accumulator : {Scalar::f16, Scalar::f32}) add(input, input, accumulator);
  }
  if (with_f32) add(Scalar::f32, Scalar::f32, Scalar::f32);
  for (bool saturating : {false, true}) {
    for (unsigned signs : {0b111, 0b000, 0b101, 0b110, 0b100}) {
      MatrixShape& shape = add(Scalar::i8, Scalar::i8, Scalar::i32);
      shape.a_signed = (signs & 1) != 0;
      shape.b_signed = (signs & 2) != 0;
      shape.c_signed = (signs & 4) != 0;
      shape.saturating = saturating;
    }
  }
}

// Tensor cores have no exact f32 multiply, so it is offered there only where shuffles can stand in.
std::vector<MatrixShape> list_shapes(bool has_tensor_cores) {
  std::vector<MatrixShape> shapes;
  for (const Size& size : kSizes) add_types(shapes, size, !has_tensor_cores || !size.flexible);
  return shapes;
}

}  // namespace

std::span<const MatrixShape> matrix_shapes(Isa isa) {
  static const std::vector<MatrixShape> kOnCpus = list_shapes(false), kOnTensorCores = list_shapes(true);
  return isa == Isa::sm90 ? kOnTensorCores : kOnCpus;
}

namespace cmat {
namespace {

// How far something that the shader asks for is from a shape; 0 if it fits.
using Distance = FunctionRef<unsigned(const MatrixShape&)>;
constexpr unsigned kOtherScope = 1 << 20, kOtherType = 1 << 16, kOtherSign = 1 << 12;

unsigned size_distance(unsigned wanted, unsigned offered, bool flexible) {
  if (flexible && wanted > offered) return std::min(wanted % offered, offered - wanted % offered);
  return std::abs(static_cast<int>(wanted) - static_cast<int>(offered));
}

unsigned type_distance(const ir::Shader& shader, ir::Type type, const MatrixShape& shape) {
  const Scalar element = type.use == ir::Use::a ? shape.a : type.use == ir::Use::b ? shape.b : shape.c;
  const unsigned invocations = type.scope == ir::Scope::workgroup ? shader.invocations() : 0;
  return (invocations != shape.invocations ? kOtherScope : 0) + (element != type.scalar ? kOtherType : 0) +
         size_distance(type.rows, type.use == ir::Use::b ? shape.k : shape.m, shape.flexible) +
         size_distance(type.columns, type.use == ir::Use::a ? shape.k : shape.n, shape.flexible);
}

unsigned multiply_distance(const ir::Shader& shader, const ir::Instr* muladd, const MatrixShape& shape) {
  unsigned distance = type_distance(shader, muladd->type, shape);
  for (ir::Value arg : muladd->args()) distance += type_distance(shader, arg->type, shape);
  if (ir::is_float(shape.a)) return distance;
  const ir::Signed signs = muladd->signed_mask();
  const bool agrees = any(signs & ir::Signed::a) == shape.a_signed &&
                      any(signs & ir::Signed::b) == shape.b_signed && muladd->saturate() == shape.saturating;
  return distance + (agrees ? 0 : kOtherSign);
}

std::string describe(const MatrixShape& shape) {
  auto element = [](Scalar type, bool is_signed) {
    return ir::is_float(type) ? concat(ir::name(type)) : concat(is_signed ? 's' : 'u', ir::bit_size(type));
  };
  return concat(shape.flexible ? "multiples of " : "", shape.m, "x", shape.n, "x", shape.k, " ",
                element(shape.a, shape.a_signed), " x ", element(shape.b, shape.b_signed), " + ",
                element(shape.c, shape.c_signed), shape.saturating ? " saturating" : "",
                shape.invocations != 0 ? concat(" in a workgroup of ", shape.invocations) : " in a subgroup");
}

void require_one(std::span<const MatrixShape> shapes, Distance distance, FunctionRef<std::string()> subject) {
  constexpr size_t kSuggestions = 3;
  if (std::ranges::any_of(shapes, [&](const MatrixShape& shape) { return distance(shape) == 0; })) return;
  std::vector<MatrixShape> nearest(shapes.begin(), shapes.end());
  std::ranges::stable_sort(nearest, {}, [&](const MatrixShape& shape) { return distance(shape); });
  nearest.resize(std::min(nearest.size(), kSuggestions));
  std::string message = concat("the device does not support ", subject());
  for (const MatrixShape& shape : nearest)
    message += concat(&shape == &nearest[0] ? "; nearest: " : "; ", describe(shape));
  throw CompileError(nearest.empty() ? message + "; it has no cooperative matrices" : message);
}

class Checker {
 public:
  Checker(const ir::Shader& shader, std::span<const MatrixShape> shapes) : shader_(shader), shapes_(shapes) {}

  void visit(const ir::Instr* instr) {
    if (!instr->is(ir::Trait::cooperative)) return;
    if (instr->op == ir::Op::cmat_muladd) multiply(instr);
    matrix(instr->type);
    for (ir::Value arg : instr->args()) matrix(arg->type);
  }

 private:
  std::string where(ir::Type type) const {
    return type.scope == ir::Scope::workgroup ? concat(" in a workgroup of ", shader_.invocations()) : "";
  }

  void multiply(const ir::Instr* instr) const {
    require_one(
        shapes_, [&](const MatrixShape& shape) { return multiply_distance(shader_, instr, shape); },
        [&] {
          return concat(instr->saturate() ? "the saturating multiply " : "the multiply ", instr->arg(0)->type,
                        " x ", instr->arg(1)->type, " + ", instr->arg(2)->type, where(instr->type));
        });
  }

  // Shaders convert through types that no multiply takes, and reduce to other sizes, so any element type
  // will do, and with flexible dimensions any multiple of an offered size.
  void matrix(ir::Type type) {
    if (!type.is_cmat() || std::ranges::find(accepted_, type) != accepted_.end()) return;
    if (std::max(type.rows, type.columns) > kMaxMatrixDimension) {
      throw CompileError(concat(type, " has more than ", kMaxMatrixDimension, " rows or columns"));
    }
    const bool has_flexible = std::ranges::any_of(shapes_, &MatrixShape::flexible);
    const bool is_offered = type.scalar != Scalar::boolean && type.bits() <= 32;
    require_one(
        shapes_,
        [&](MatrixShape shape) {
          shape.flexible = has_flexible;
          const unsigned distance = type_distance(shader_, type, shape);
          return is_offered ? distance & ~kOtherType : distance;
        },
        [&] { return concat(type, where(type)); });
    accepted_.push_back(type);
  }

  const ir::Shader& shader_;
  std::span<const MatrixShape> shapes_;
  std::vector<ir::Type> accepted_;
};

}  // namespace

bool check_shapes(ir::Shader& shader, std::span<const MatrixShape> shapes) {
  Checker checker(shader, shapes);
  for (const ir::Instr* function : shader.functions) {
    ir::for_each_inside(function, [&](const ir::Instr* instr) { checker.visit(instr); });
  }
  return false;
}

}  // namespace cmat
}  // namespace tessera
