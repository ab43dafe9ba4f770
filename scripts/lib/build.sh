# shellcheck shell=bash
# Building from the top of the checkout. Sourced, not run.

cpus=$(getconf _NPROCESSORS_ONLN)

# configure PRESET [OPTION...]: sets build/PRESET up, and says nothing unless something is wrong.
configure() { cmake --preset "$@" --log-level=WARNING >/dev/null; }

# build PRESET [TARGET...]: builds into build/PRESET, leaving standard output to the caller.
build() {
  local preset=$1
  shift
  [[ -f build/$preset/build.ninja ]] || configure "$preset"
  cmake --build "build/$preset" --parallel "$cpus" --target "${@:-all}" >&2
}
