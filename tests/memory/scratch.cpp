// A program of its own, since it replaces operator new to watch what evaluation allocates.
#include "support/cpu_device.hpp"
#include "support/random_graph.hpp"
#include "support/small.hpp"

#include <atomic>
#include <cstdlib>
#include <thread>

using namespace test;

namespace {

std::atomic<std::size_t> allocations = 0;
std::atomic<std::size_t> bytes_in_use = 0;
std::atomic<std::size_t> most_bytes = 0;
/// The allocation with this number fails.
std::atomic<std::size_t> failing = 0;

/// Room in front of each block for its size, which keeps every alignment that is asked for here.
constexpr std::size_t header = 4096;
constexpr std::size_t mebibyte = 1 << 20;

void* allocate(std::size_t size) {
    void* block = ++allocations == failing ? nullptr : std::aligned_alloc(header, (size / header + 2) * header);
    if (block == nullptr) throw std::bad_alloc();
    *static_cast<std::size_t*>(block) = size;
    const std::size_t now = bytes_in_use += size;
    for (std::size_t most = most_bytes; most < now && !most_bytes.compare_exchange_weak(most, now);) continue;
    return static_cast<char*>(block) + header;
}

[[gnu::noinline]] void release(void* memory) {
    if (memory == nullptr) return;
    void* block = static_cast<char*>(memory) - header;
    bytes_in_use -= *static_cast<std::size_t*>(block);
    std::free(block);
}

template <class Action>
std::size_t peak_bytes(Action action) {
    const std::size_t before = most_bytes = bytes_in_use.load();
    action();
    return most_bytes - before;
}

/// On a new thread, which has kept no memory from the tests before.
template <class Action>
std::size_t fresh_peak_bytes(Action action) {
    std::size_t peak = 0;
    std::thread([&] { peak = peak_bytes(action); }).join();
    return peak;
}

template <class L>
void check_scratch(const px::shape<5>& shape) {
    const px::tensor<float, L> x(shape);
    REQUIRE(x.size() * sizeof(float) == 256 * mebibyte);
    const std::vector<float> b(static_cast<std::size_t>(shape[L::channel_axis]), 2);
    const px::window<3> w{.size = 3, .stride = 1, .padding = px::same};
    const auto forward = px::avg_pool(px::max_pool(px::relu(px::bias_add(x, b)), w), {.size = 2});
    px::tensor<float, L> y(forward.shape());
    CHECK(peak_bytes([&] { px::assign(y, forward, {.threads = 4}); }) < 32 * mebibyte);
    CHECK(std::count(y.begin(), y.end(), 2.0F) == y.size());

    const auto backward =
        px::bias_add_grad(px::max_pool_grad(px::bias_add(x, b), y, {.size = 3, .stride = 2, .padding = px::same}));
    px::tensor<float, px::plain<1>> db(backward.shape());
    CHECK(peak_bytes([&] { px::assign(db, backward, {.threads = 4}); }) < 32 * mebibyte);
    CHECK(db(0) == 2 * static_cast<float>(y.size()) / static_cast<float>(db.size()));
}

} // namespace

void* operator new(std::size_t size) { return allocate(size); }
void* operator new[](std::size_t size) { return allocate(size); }
void* operator new(std::size_t size, std::align_val_t /*alignment*/) { return allocate(size); }
void* operator new[](std::size_t size, std::align_val_t /*alignment*/) { return allocate(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete[](void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { release(memory); }

TEST_CASE("the watch on allocations sees a tensor") {
    CHECK(peak_bytes([] { CHECK(px::eval(px::tensor<char, px::plain<1>>({mebibyte}))(0) == 0); }) >= 2 * mebibyte);
}

TEST_CASE("fused chains on 256 MiB need under 32 MiB of scratch, channels last") {
    check_scratch<px::ndhwc>({1, 64, 128, 128, 64});
}

TEST_CASE("fused chains on 256 MiB need under 32 MiB of scratch, one channel") {
    check_scratch<px::ncdhw>({1, 1, 16, 2048, 2048});
}

TEST_CASE("a tiny pool allocates nothing") {
    const auto x = filled<float, px::nhwc>({1, 8, 8, 4}, 3);
    px::tensor<float, px::nhwc> y({1, 4, 4, 4});
    std::size_t made = 0;
    // On a new thread, so that memory kept from an earlier call cannot hide an allocation.
    std::thread([&] {
        const std::size_t before = allocations;
        px::assign(y, px::max_pool(x, {.size = 2}));
        made = allocations - before;
    }).join();
    CHECK(made == 0);
    CHECK(y(0, 3, 3, 3) == 3);
}

TEST_CASE("bad_alloc reaches the caller, whichever allocation fails") {
    const auto x = filled<float, px::nhwc>({1, 300, 300, 16}, 3);
    const auto e = px::avg_pool(px::max_pool(x, {.size = 3, .stride = 1}), {.size = 3, .stride = 1});
    int failures = 0;
    for (bool failed = true; failed;) {
        failing = allocations + static_cast<std::size_t>(failures) + 1;
        try {
            const float corner = px::eval(e, {.threads = 3})(0, 295, 295, 15);
            failing = 0;
            failed = false;
            CHECK(corner == 3);
        } catch (const std::bad_alloc&) {
            ++failures;
        }
    }
    CHECK(failures > 0);
}

TEST_CASE("a repeated assign allocates nothing") {
    const auto x = filled<float, px::nchw>({2, 16, 150, 150}, 3);
    const std::vector<float> b(16, 1);
    const px::window<2> w{.size = 3, .stride = 2, .padding = px::same};
    const auto forward = px::avg_pool(px::max_pool(px::relu(px::bias_add(x, b)), w), {.size = 5, .stride = 1});
    const auto backward = px::bias_add_grad(px::max_pool_grad(x, px::max_pool(x, w), w));
    auto y = px::eval(forward, {.threads = 3});
    auto db = px::eval(backward, {.threads = 3});
    const std::size_t before = allocations;
    for (int call = 0; call < 5; ++call) {
        px::assign(y, forward, {.threads = 3});
        px::assign(db, backward, {.threads = 3});
    }
    CHECK(allocations == before);
    CHECK((y(1, 15, 70, 70) == 4 && db(15) == 3 * 2 * 75 * 75));
}

TEST_CASE("a tape keeps only winners, and a training loop allocates nothing") {
    const auto x = distinct<float, px::nhwc>({2, 256, 256, 16});
    const std::vector<float> b(16, 0.5F);
    const auto vx = px::variable<0>(x);
    const auto vb = px::variable<1>(b);
    const auto e = px::max_pool(px::max_pool(px::relu(px::bias_add(vx, vb)), {.size = 2}), {.size = 2});
    px::tensor<float, px::nhwc> y(e.shape());
    px::tensor<float, px::nhwc> dx(x.shape());
    px::tensor<float, px::plain<1>> db({16});
    auto tape = px::forward(y, e, {.threads = 2});
    px::backward(tape, y, px::into(vx, dx), px::into(vb, db));

    const auto winners = static_cast<std::size_t>(x.size() / 4 + x.size() / 16);
    CHECK(peak_bytes([&] { tape = px::forward(y, e, {.threads = 2}); }) < winners + 4096);
    const std::size_t before = allocations;
    px::forward(tape, y, e);
    px::backward(tape, y, px::into(vx, dx), px::into(vb, db));
    CHECK(allocations == before);
}

TEST_CASE("the gradient of a global maximum needs little scratch") {
    const auto x = distinct<float, px::plain<3>>({200, 200, 200});
    const auto v = px::variable<0>(x);
    const auto dy = filled<float, px::plain<3>>({1, 1, 1}, 2);
    px::tensor<float, px::plain<3>> dx(x.shape());
    const auto e = px::grad(px::global_max_pool(px::relu(v)), v, dy);
    CHECK(fresh_peak_bytes([&] { px::assign(dx, e, {.threads = 4}); }) < 16 * mebibyte);
    CHECK(dx.data()[std::max_element(x.begin(), x.end()) - x.begin()] == 2);
    CHECK(std::count(dx.begin(), dx.end(), 0.0F) == x.size() - 1);
}

TEST_CASE("a dilation far wider than the input needs little scratch") {
    constexpr px::index_t far = px::index_t{1} << 40;
    const auto x = filled<float, px::nchw>({1, 2, 8, 32}, 3);
    const px::window<2> w{.size = 2, .stride = 1, .dilation = {1, far}, .padding = px::pad({0, 0}, {0, far})};
    px::tensor<float, px::nchw> y({1, 2, 7, 32});
    CHECK(peak_bytes([&] { px::assign(y, px::avg_pool(x, w)); }) < 4 * mebibyte);
    CHECK(y(0, 1, 6, 31) == 3);
}

namespace {

/// Checks the scratch, and some rows against `at`, which knows no tiles.
template <class E>
void check_sparse_reads(const E& e, std::size_t most_workspace = 256 * mebibyte) {
    px::tensor<float, px::plain<2>> y(e.shape());
    for (const std::size_t workspace : {mebibyte, most_workspace})
        CHECK(fresh_peak_bytes([&] { px::assign(y, e, {.threads = 1, .workspace_bytes = workspace}); }) < 6 * mebibyte);
    px::index_t wrong = 0;
    for (const px::index_t i : {px::index_t{0}, y.shape()[0] / 2, y.shape()[0] - 1}) {
        for (px::index_t j = 0; j < y.shape()[1]; ++j) wrong += y(i, j) == e(i, j) ? 0 : 1;
    }
    CHECK(wrong == 0);
}

} // namespace

TEST_CASE("a tile does not hold what lies between the boxes that it reads") {
    const auto tiny = distinct<float, px::plain<2>>({8, 8});
    const auto x = distinct<float, px::plain<2>>({2000, 2000});
    const auto grown = [](const auto& small, px::index_t by) {
        return px::extend(small, px::pad(by), px::border::edge);
    };
    const px::window<2> far{.size = 3, .stride = 1, .dilation = 1000, .padding = px::same};

    check_sparse_reads(px::max_pool(px::extend(px::relu(x), px::pad(1), px::border::wrap), {.size = 3, .stride = 1}));
    check_sparse_reads(px::max_pool(grown(tiny, 10'000), {.size = 3, .stride = 1, .dilation = 10'000}));
    check_sparse_reads(px::max_pool(grown(x, 1000), {.size = 3, .stride = 1, .dilation = 1000}));
    check_sparse_reads(px::max_pool(grown(tiny, 1'000'000), {.size = 2, .stride = 100'000}));
    check_sparse_reads(px::max_pool(px::relu(x), far));
    // Where there is room, the winners are stored.
    check_sparse_reads(px::max_pool_grad(px::relu(x), px::relu(x), far), 8 * mebibyte);
}

TEST_CASE("the stored states of chunks cover both ends of a wrapped operand") {
    const auto x = distinct<float, px::plain<2>>({40, 20'000});
    const auto maxima = px::max_pool(x, {.size = {1, 20'000}});
    const auto ends =
        px::eval(px::slice(px::extend(maxima, px::pad({2, 0}, {0, 0}), px::border::wrap), {{0, 0}, {3, 1}}));
    CHECK(values(ends) == std::vector{maxima(38, 0), maxima(39, 0), maxima(0, 0)});
}

TEST_CASE("a pool less its own first element stays within the workspace") {
    const auto x = distinct<float, px::plain<2>>({2000, 2000});
    const auto e = px::max_pool(x, {.size = 3, .stride = 1});
    check_sparse_reads(e - px::broadcast(px::slice(e, {{0, 0}, {1, 1}}), e.shape()));
}

TEST_CASE("random graphs and their gradients stay within the workspace") {
    const px::shape<4> shape{8, 8, 200, 200};
    const auto v = px::variable<0>(distinct<float, px::nchw>(shape));
    cpu_device::tensor y(shape);
    const px::cpu executor{.threads = 1, .workspace_bytes = 2 * mebibyte};
    // With the scratch of a tile, but less than one whole node.
    constexpr std::size_t most = 7 * mebibyte;
    for (unsigned seed = 0; seed < 6; ++seed) {
        CAPTURE(seed);
        random_graph<cpu_device::lazy> graph(seed, {shape[0], shape[1], shape[2], shape[3]});
        graph.add_input(v, graph.integers());
        for (int op = 0; op < 8; ++op) graph.grow();
        CHECK(fresh_peak_bytes([&] { px::assign(y, graph.result(), executor); }) < most);
        CHECK(fresh_peak_bytes([&] { px::assign(y, px::grad(graph.result(), v, v), executor); }) < most);
    }
}
