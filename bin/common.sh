# Sourced by the scripts beside it: finds the dependencies, or installs them from conda-forge.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

say() { echo "tessera: $*" >&2; }
die() {
  say "$*"
  exit 1
}
has() { command -v "$1" >/dev/null; }

# Conda's packages don't work under a path that has spaces or the like, so such a checkout uses the cache.
case $root in
  *[!A-Za-z0-9/._+-]*) deps=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/tessera-deps ;;
  *) deps=$root/.deps ;;
esac

# install_environment NAME FILE: makes $deps/NAME match the file. Returns 1 if there is no conda to do it.
install_environment() {
  local prefix=$deps/$1 file=$2 wanted installer
  wanted=$(echo "$prefix" && cat "$file")
  [[ $(cat "$prefix/installed" 2>/dev/null) == "$wanted" ]] && return
  if has micromamba; then
    installer=(micromamba create --yes)
  elif has mamba; then
    installer=(mamba env create --yes)
  elif has conda; then
    installer=(conda env create)
  else
    return 1
  fi

  mkdir -p "$deps"
  (
    flock 9
    [[ $(cat "$prefix/installed" 2>/dev/null) == "$wanted" ]] && exit
    say "installing ${file#"$root"/} into $prefix"
    rm -rf "$prefix"
    "${installer[@]}" --quiet --prefix "$prefix" --file "$file" </dev/null >&2 && echo "$wanted" >"$prefix/installed"
  ) 9>"$deps/lock" || die "${installer[0]} could not install ${file#"$root"/}"
}

system_has_dependencies() {
  has meson && has ninja && has glslang && has pkg-config && python3 -c 'import mako' 2>/dev/null &&
    pkg-config --exists 'vulkan >= 1.4.313' SPIRV-Headers SPIRV-Tools CLI11 gtest libdrm libxxhash nlohmann_json
}

# Makes the build tools and libraries findable in this shell.
use_dependencies() {
  has "${CXX:-c++}" || [[ -n ${CXX:-} ]] || die "install a C++ compiler: GCC 12 or Clang 14, or later"
  [[ ! -d $deps/build ]] && system_has_dependencies && return
  install_environment build "$root/environment.yml" ||
    die "install micromamba (https://mamba.readthedocs.io), or your system's packages of what environment.yml lists"
  export PATH=$deps/build/bin:$PATH PKG_CONFIG_PATH=$deps/build/lib/pkgconfig:$deps/build/share/pkgconfig
}

# configure DIRECTORY [MESON OPTION...]: sets a build folder up, and again if the checkout or its dependencies
# have moved. One that was set up by hand is left as it is.
configure() {
  local directory=$1 wanted
  shift
  wanted=$(echo "$root" "$(command -v meson)" "$@" && cat "$root/environment.yml")
  if [[ -f $directory/configured && $(cat "$directory/configured") != "$wanted" ]]; then rm -rf "$directory"; fi
  [[ -f $directory/build.ninja ]] && return
  say "configuring $directory"
  local log
  log=$(meson setup "$@" "$directory" "$root" 2>&1) || die "$log"
  echo "$wanted" >"$directory/configured"
}

# build DIRECTORY [TARGET...]: quiet when there is nothing to do.
build() {
  local directory=$1
  shift
  (
    flock 9
    if [[ $(ninja -C "$directory" -n "$@" 2>&1) != *'no work to do'* ]]; then ninja -C "$directory" "$@" >&2; fi
  ) 9>"$directory/lock"
}
