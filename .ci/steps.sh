# What the checking scripts share. .ci/run and scripts/portability define functions step_<name>, then call run_steps.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=$(nproc)
conda_prefix=$PWD/build/conda
work=$PWD/build/ci
# Tests use more threads than there are cores, and a spinning thread would starve the others.
export OMP_WAIT_POLICY=passive

install_debian_packages() {
    local package missing=() sudo=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_python_packages <environment> <argument of pip>...
install_python_packages() {
    [[ -x $1/bin/pip ]] || python3 -m venv "$1"
    "$1/bin/pip" install --quiet --root-user-action=ignore --disable-pip-version-check "${@:2}"
}

# install_conda_packages <prefix> <package>...
install_conda_packages() {
    local records=("$1"/conda-meta/*.json)
    ((${#records[@]})) || micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

install_tools() {
    install_debian_packages g++ make cmake ninja-build git pkg-config python3-venv python3-dev time \
        clang-19 clang-format-19 clang-tidy-19 libclang-rt-19-dev libomp-19-dev \
        libopenmpi-dev openmpi-bin libpng-dev libtbb-dev libbenchmark-dev libzstd-dev nlohmann-json3-dev \
        libcli11-dev qemu-user g++-11
}

# For steps that compile by hand, and so need the libraries where the presets put them.
install_libraries() {
    [[ -d $conda_prefix/include/xtensor ]] || cmake --preset test
}

# configure <name> <argument of cmake>...
configure() {
    cmake -S . -B "$work/$1" -G Ninja --log-level=WARNING -DPOOLX_CONDA_PREFIX="$conda_prefix" \
        -DCMAKE_CXX_FLAGS_RELEASE=-O1 "${@:2}"
}

# build <name> [target]...
build() {
    ninja -C "$work/$1" -j "$jobs" --quiet "${@:2}"
}

# in_shards <command of a Catch2 program>...: runs a share of its tests on each core.
in_shards() {
    seq 0 $((jobs - 1)) | xargs -P "$jobs" -n 1 "$@" --order decl --shard-count "$jobs" --shard-index
}

# kernel_tests <name> <argument of cmake>...
kernel_tests() {
    configure "$@" -DPOOLX_BUILD_EXAMPLES=OFF
    build "$1" poolx_kernel_tests
    in_shards "$work/$1/tests/poolx_kernel_tests"
}

# For `configure`: the quickest way to build the kernel tests, several times quicker than g++ at -O1.
unoptimised=(-DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS_RELEASE=-O0)

configure_sanitizers() {
    # clang's OpenMP runtime leaks. Stacks of two frames keep the excuse from covering what its threads run.
    echo leak:libomp.so >"$work/known_leaks"
    export LSAN_OPTIONS="suppressions='$work/known_leaks'" ASAN_OPTIONS=malloc_context_size=2
    configure sanitizers -DPOOLX_SANITIZE=address,undefined "${unoptimised[@]}"
}

# fuzz <seconds> <seed>: runs every fuzzer for that long, side by side. A seed of 0 means a random one.
fuzz() {
    local source name seeds process processes=() failed=0
    install_libraries
    mkdir -p "$work/fuzz"
    for source in tests/pyramid/fuzz_npy.cpp tests/fuzz/*.cpp; do
        name=$(basename "$source" .cpp)
        local sources=("$source") seeds=(tests/fuzz/seeds/"$name"*/)
        [[ $name != fuzz_npy ]] || sources+=(examples/pyramid/npy.cpp) seeds=(tests/pyramid/seeds)
        mkdir -p "$work/fuzz/$name.corpus"
        (
            clang++-19 "${standalone_flags[@]}" -O1 -march=native -gline-tables-only -Itests -Iexamples/pyramid \
                -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all "${sources[@]}" -o "$work/fuzz/$name"
            log=$work/fuzz/$name.log
            "$work/fuzz/$name" -max_total_time="$1" -seed="$2" -timeout=60 -artifact_prefix="$work/fuzz/$name." \
                "$work/fuzz/$name.corpus" "${seeds[@]}" >"$log" 2>&1 || { tail -n 60 "$log"; exit 1; }
            echo "$name: $(tail -n 1 "$log")"
        ) &
        processes+=($!)
    done
    for process in "${processes[@]}"; do wait "$process" || failed=1; done
    return $failed
}

standalone_flags=(-std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Werror -Iinclude -isystem "$conda_prefix/include")

# run_steps [name]...: the named steps, or else all of `steps`. One that fails does not stop the others. Those
# `in_background` start at once, on whatever time the others leave idle.
run_steps() {
    local name start status report=() failed=0
    local -A started
    (($#)) || set -- "${steps[@]}"
    for name; do
        if [[ " ${steps[*]} " != *" $name "* ]]; then
            echo "usage: $0 [step]...  where the steps are: ${steps[*]}" >&2
            exit 2
        fi
    done
    install_tools
    mkdir -p "$work"
    for name; do
        [[ " ${in_background[*]-} " == *" $name "* ]] || continue
        install_libraries >/dev/null
        (renice -n 19 $BASHPID >/dev/null; "step_$name") >"$work/$name.log" 2>&1 &
        started[$name]=$!
    done
    for name; do
        echo "=== $name"
        start=$SECONDS
        # Not in an `if`, which would switch off errexit inside the step.
        set +e
        if [[ -v started[$name] ]]; then wait "${started[$name]}"; else (set -e; "step_$name"); fi
        status=$?
        [[ ! -v started[$name] ]] || cat "$work/$name.log"
        set -e
        ((status == 0)) && status=ok || status=FAILED failed=1
        report+=("$(printf '%-16s %-7s %4d s' "$name" "$status" $((SECONDS - start)))")
        echo "=== ${report[-1]}"
    done
    printf '%s\n' "=== summary" "${report[@]}"
    return $failed
}
