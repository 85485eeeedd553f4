// Cleans up after the copy of libstdc++ that is linked into the driver.
//
// It allocates 72 KB when loaded, for throwing exceptions while memory is exhausted, and never frees them.
// The loader loads and unloads a driver for each instance, and more often than that.
#include <version>

#ifdef __GLIBCXX__

namespace __gnu_cxx {       // NOLINT(bugprone-reserved-identifier)
void __freeres() noexcept;  // NOLINT(bugprone-reserved-identifier)
}

namespace {

[[gnu::destructor]] void free_exception_pool() { __gnu_cxx::__freeres(); }

}  // namespace

#endif
