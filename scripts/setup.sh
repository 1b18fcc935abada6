#!/usr/bin/env bash
# Provides what mlip needs: system packages, and a LAMMPS that can load plugins.
# Does nothing when all is there, and says what it will install before it does.
#
#   scripts/setup.sh [--tests]      --tests adds cmocka, Kokkos, a BLAS, ccache, Ninja, the linters and pytest
#
# To use your own LAMMPS, set LAMMPS_SOURCE_DIR (its src folder) and LAMMPS_EXECUTABLE.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

has_header() { echo "#include <$1>" | "${CC:-cc}" -E -x c - >/dev/null 2>&1; }
has_library() { [[ $("${CC:-cc}" -print-file-name="lib$1.so" 2>/dev/null) == /* ]]; }

# Prints the Debian package of each tool or header that is absent. Looking for the thing itself,
# not the package, lets modules and conda provide it.
missing_packages() {
    has_command "${CC:-cc}" && has_command "${CXX:-c++}" && has_command make || echo build-essential
    has_command cmake || echo cmake
    has_command mpicc || echo libopenmpi-dev
    has_command mpirun || echo openmpi-bin
    has_command xz || echo xz-utils
    has_header jansson.h || echo libjansson-dev
    has_header yaml.h || echo libyaml-dev
    has_library lapack || has_library openblas || echo libopenblas-dev
    has_header zlib.h || echo zlib1g-dev
    has_header lzma.h || echo liblzma-dev
    has_header zstd.h || echo libzstd-dev
    has_header expat.h || echo libexpat1-dev
    has_header lmdb.h || echo liblmdb-dev
    if [[ $1 == --tests ]]; then
        has_header cmocka.h || echo libcmocka-dev
        has_library trilinos_kokkoscore || [[ -n ${Kokkos_ROOT:-} ]] || echo libtrilinos-kokkos-dev
        has_library blas || has_library openblas || echo libblas-dev
        has_command ccache || echo ccache
        has_command ninja || echo ninja-build
        has_command clang-format || echo clang-format
        has_command clang-tidy || echo clang-tidy
        has_command zstd || echo zstd
        has_command shellcheck || echo shellcheck
        has_command python3 || echo python3
        python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
    fi
}

install_packages() {
    local packages as_root=()
    mapfile -t packages < <(missing_packages "$1")
    ((${#packages[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    say "missing (Debian's names): ${packages[*]}"
    if ! has_command apt-get || ! "${as_root[@]}" true 2>/dev/null; then
        say "cannot install packages here; carrying on with what modules or conda provide"
        return 0
    fi
    say "installing them with apt-get"
    "${as_root[@]}" apt-get update -qq || say "some package lists could not be updated"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${packages[@]}" >&2
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands this, not the shell
    apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 2>/dev/null |
        awk '$2 ~ /\/debian\/?$/ && $1 !~ /security/ { if (!seen++) print $2 }'
}

# Fetches the unpatched upstream tarball in Debian 13's source package into the current folder.
# Private lists leave the system's apt setup untouched, and need no privileges.
download_from_debian() {
    local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    has_command apt-get && [[ -f $keyring ]] || return 1
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || return 1
    mkdir -p apt/lists/partial apt/cache apt/none
    echo "deb-src [signed-by=$keyring] $mirror trixie main" >apt/sources.list
    local private=(-qq -o "Dir::Etc::sourcelist=$PWD/apt/sources.list"
        -o "Dir::Etc::sourceparts=$PWD/apt/none" -o "Dir::State::lists=$PWD/apt/lists"
        -o "Dir::Cache=$PWD/apt/cache" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${private[@]}" update && apt-get "${private[@]}" source --download-only lammps &&
        mv lammps_*.orig.tar.* lammps.tar
}

download_release() {
    local url=https://github.com/lammps/lammps/archive/refs/tags/patch_$lammps_version.tar.gz
    say "downloading $url"
    if has_command curl; then curl -fsSL -o lammps.tar "$url"; else wget -q -O lammps.tar "$url"; fi
}

fetch_lammps() {
    local work=$lammps_home/download
    rm -rf "$work"
    mkdir -p "$work/source"
    (cd "$work" && { download_from_debian || download_release; } >&2) ||
        die "could not download LAMMPS; set LAMMPS_SOURCE_DIR and LAMMPS_EXECUTABLE to your own"
    tar -xf "$work/lammps.tar" -C "$work/source" --strip-components=1 --no-same-owner
    mv "$work/source" "$lammps_home/source"
    rm -rf "$work"
}

build_lammps() {
    local package options=() log=$lammps_home/build.log
    for package in "${lammps_packages[@]}"; do options+=("-DPKG_$package=on"); done
    # The potential takes nearly all of a run's time, so -O1 costs little and builds far sooner.
    cmake -S "$lammps_home/source/cmake" -B "$lammps_home/build" "${options[@]}" \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG" \
        -DBUILD_SHARED_LIBS=on -DBUILD_MPI=on -DBUILD_OMP=off -DDOWNLOAD_POTENTIALS=off \
        -DWITH_JPEG=off -DWITH_PNG=off -DWITH_FFMPEG=off -DFFT=KISS >"$log" 2>&1 ||
        die "could not configure LAMMPS; see $log"
    cmake --build "$lammps_home/build" --parallel "$jobs" >>"$log" 2>&1 ||
        die "could not build LAMMPS; see $log"
    touch "$lammps_home/complete"
}

provide_lammps() {
    [[ -z ${LAMMPS_SOURCE_DIR:-} && ! -e $lammps_home/complete ]] || return 0
    say "building LAMMPS $lammps_version in $lammps_home (once; about ten CPU-minutes)"
    mkdir -p "$lammps_home"
    # Two checkouts may share the cache.
    exec 9>"$lammps_home/lock"
    if has_command flock; then flock 9; fi
    [[ -d $lammps_home/source ]] || fetch_lammps
    [[ -e $lammps_home/complete ]] || build_lammps
}

provide_python_tools() {
    [[ ! -e $python_tools/complete ]] || return 0
    say "installing the packages of tests/requirements.txt in $python_tools"
    python3 -m venv "$python_tools"
    "$python_tools/bin/pip" install --quiet --no-compile --requirement "$root/tests/requirements.txt"
    touch "$python_tools/complete"
}

[[ $# == 0 || $* == --tests ]] || { say "usage: scripts/setup.sh [--tests]" && exit 2; }
install_packages "${1:-}"
provide_lammps
if [[ $* == --tests ]]; then provide_python_tools; fi
