# shellcheck shell=bash
# The packages behind each script, and the means to install them. Sourced, not run.
# shellcheck disable=SC2034

build_packages=(
  g++ cmake ninja-build pkg-config
  libsqlite3-dev libpq-dev
  libasio-dev libssl-dev liburiparser-dev libutfcpp-dev
  libcli11-dev libspdlog-dev libfmt-dev nlohmann-json3-dev prometheus-cpp-dev
  libcivetweb-dev libcsv-dev libunistring-dev
  librabbitmq-dev
)
test_packages=(
  ccache git libgtest-dev libgmock-dev dpkg-dev file curl sqlite3 groff-base openssl
  python3 nodejs parallel zsh fish
)
browser_packages=(chromium fonts-dejavu-core)
bench_packages=(
  libasio-dev libtbb-dev libconcurrentqueue-dev parallel python3
)
broker_packages=(
  activemq libxstream-java libjettison-java default-jdk-headless
  rabbitmq-server erlang-base amqp-tools openssl
)
plot_packages=(gnuplot-nox fonts-dejavu-core)
clang_packages=(clang-22 libclang-rt-22-dev libc++-22-dev libc++abi-22-dev)
arm64_packages=(g++-aarch64-linux-gnu qemu-user cmake ninja-build ccache googletest)
format_packages=(git clang-format-22 shellcheck)
script_packages=(git pyflakes3 mypy nodejs)
tidy_packages=(clang-22 clang-tidy-22 clang-tools-22 jq)

# Installs those of the named packages that are missing. Without apt, lists them and carries on.
require_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "millrace: this system has no apt. Install its equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "millrace: installing ${missing[*]}${as_root[*]:+ (with sudo)}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# As require_packages, for servers that the tests run for themselves. Debian would also start each
# as a system service, now and at every boot; this prevents both. One that was installed before is
# left as it is.
require_without_services() (
  local -A services_of=(
    [activemq]=activemq
    [erlang-base]='epmd.socket epmd.service'
    [pgbouncer]=pgbouncer
    [postgresql]=postgresql
    [prometheus]=prometheus
    [rabbitmq-server]=rabbitmq-server
  )
  local package service services='' as_root=() policy=/usr/sbin/policy-rc.d
  for package; do
    if [[ -v services_of[$package] ]] && command -v apt-get >/dev/null; then
      is_installed "$package" || services+=" ${services_of[$package]}"
    fi
  done
  ((EUID == 0)) || as_root=(sudo)
  if [[ $services && ! -e $policy ]]; then
    # Packages ask this script before they start a service, and 101 says no.
    trap '"${as_root[@]}" rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" tee "$policy" >/dev/null
    "${as_root[@]}" chmod 755 "$policy"
  fi
  require_packages "$@"
  for service in $services; do
    if [[ -d /run/systemd/system ]]; then
      "${as_root[@]}" systemctl --quiet disable --now "$service"
    elif [[ -e /etc/init.d/$service ]]; then
      "${as_root[@]}" update-rc.d "$service" disable
    fi
  done
)

require_brokers() { require_without_services "${broker_packages[@]}"; }

# Any version of the server will do. All versions share one service, so installing another beside
# it would end with the user's own databases switched off.
require_postgres() {
  compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || require_without_services postgresql
}

# provide_from_conda_forge NAME PACKAGE VERSION: installs it into the user's cache, once, and prints
# its directory. Without micromamba it prints none.
provide_from_conda_forge() (
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/millrace/$1-$3
  # Clones share the cache. An environment can't be moved into place, so a file marks it as whole.
  mkdir -p "${prefix%/*}" && exec 9>"$prefix.lock" && flock 9 || return
  if [[ ! -e $prefix/installed ]]; then
    command -v micromamba >/dev/null || return 0
    echo "millrace: installing $2 $3 from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge \
      "$2=$3" >&2 </dev/null || return
    touch "$prefix/installed"
  fi
  echo "$prefix"
)

# Debian 12 has RabbitMQ 3 only. Prints the directory of 4. Without micromamba it prints none, which
# is an error only if CI is set.
provide_rabbitmq4() {
  local prefix
  prefix=$(provide_from_conda_forge rabbitmq rabbitmq-server 4.2) || return
  if [[ -z $prefix ]]; then
    echo "millrace: micromamba is not installed, so the tests on RabbitMQ 4 can't run" >&2
    [[ -z ${CI:-} ]]
    return
  fi
  echo "$prefix"
}

# Debian 12 has Node 18 only. Prints the directory of 22.
provide_node22() {
  local prefix
  prefix=$(provide_from_conda_forge node nodejs 22) || return
  if [[ -z $prefix ]]; then
    echo "millrace: micromamba is not installed, so Node 22 can't be" >&2
    return 1
  fi
  echo "$prefix"
}

# require_node_modules FROM INTO: installs exactly what FROM/package-lock.json lists into
# INTO/node_modules, unless it is there.
require_node_modules() {
  ! cmp -s "$1/package-lock.json" "$2/installed" || return 0
  command -v npm >/dev/null || require_packages npm
  mkdir -p "$2"
  cp "$1"/package{,-lock}.json "$2"
  npm ci --prefix "$2" --ignore-scripts --no-audit --no-fund --loglevel error >&2
  cp "$2/package-lock.json" "$2/installed"
}
