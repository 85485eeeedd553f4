// A borrowed callable: lets a walk take a lambda without being a template or allocating.
#pragma once

#include <type_traits>

namespace tessera {

template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Callable>
  requires std::is_invocable_r_v<Result, const Callable&, Args...> FunctionRef(const Callable& callable)
      : callable_(reinterpret_cast<void*>(const_cast<Callable*>(&callable))),
        invoke_([](void* target, Args... args) {
          return static_cast<Result>(
              (*reinterpret_cast<const Callable*>(target))(static_cast<Args&&>(args)...));
        }) {}

  Result operator()(Args... args) const { return invoke_(callable_, static_cast<Args&&>(args)...); }

 private:
  void* callable_;
  Result (*invoke_)(void*, Args...);
};

}  // namespace tessera
