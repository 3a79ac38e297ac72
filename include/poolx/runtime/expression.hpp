// Expressions whose element type, rank, layout and device are known only at run time. docs/runtime.md describes them.
#pragma once

#include <poolx/eager/executor.hpp>
#include <poolx/window/options.hpp>

#include <string>
#include <vector>

#ifndef POOLX_COMPILED
#error "poolx: the run-time interface is part of the compiled target; link poolx::compiled"
#endif

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

enum class dtype : std::uint8_t {
    boolean,
    int8,
    uint8,
    int16,
    uint16,
    int32,
    uint32,
    int64,
    uint64,
    float16,
    bfloat16,
    float32,
    float64
};

/// The rank tells the number of spatial axes.
enum class layout : std::uint8_t { plain, channels_last, channels_first };

inline constexpr std::size_t most_spatial_axes = 6;

/// One number for each axis. Where those are the spatial axes, one number also stands for all.
using list = std::vector<index_t>;

/// The number of a CUDA device, or this.
inline constexpr int the_cpu = -1;

/// Borrowed elements. Strides count elements, and none mean dense and row-major.
struct array {
    void* data;
    dtype type;
    list shape;
    list strides{};
    int device = the_cpu;
};

/// An evaluation takes the part that is for its operands' device.
struct executor {
    poolx::cpu cpu{};
    /// A `cudaStream_t`, on which the work is queued.
    void* stream = nullptr;
};

/// Lazy, and cheap to copy. Copies share their nodes.
class expression {
public:
    dtype type() const { return type_; }
    runtime::layout layout() const { return layout_; }
    std::size_t spatial_rank() const { return spatial_rank_; }
    int device() const { return device_; }
    POOLX_DETAIL_ENTRY list shape() const;

private:
    friend struct internals;

    expression() = default;

    detail::shared_handle node_;
    /// N, C and the spatial axes, of which any that it lacks come first.
    poolx::shape<most_spatial_axes + 2> extents_;
    dtype type_ = dtype::float32;
    runtime::layout layout_ = runtime::layout::plain;
    std::size_t spatial_rank_ = 0;
    int device_ = the_cpu;
    bool has_inner_channels_ = false;
    bool has_variable_ = false;
    bool is_variable_ = false;
};

/// As in "float32".
POOLX_DETAIL_ENTRY const char* name_of(dtype type);

/// Whether the library was built with kernels for the GPU.
POOLX_DETAIL_ENTRY bool has_cuda();

/// The expression keeps `owner` alive.
POOLX_DETAIL_ENTRY expression input(const array& x, layout arrangement, std::shared_ptr<const void> owner = {});
POOLX_DETAIL_ENTRY void assign(const array& destination, const expression& e, const executor& on = {});
POOLX_DETAIL_ENTRY std::string explain(const expression& e, const executor& on = {});

/// Marks x as an operand to differentiate by.
POOLX_DETAIL_ENTRY expression variable(const expression& x);
POOLX_DETAIL_ENTRY expression grad(const expression& y, const expression& v, const expression& dy);

// Working in tiles.
struct region {
    list origin;
    list extents;
};
POOLX_DETAIL_ENTRY expression slice(const expression& e, const region& part);
POOLX_DETAIL_ENTRY expression placed(const expression& tile, const list& origin, const list& whole);
POOLX_DETAIL_ENTRY expression placeholder(dtype type, const list& whole, layout arrangement);
/// Of e's first placeholder, placed tile or input, which has e's layout. It takes an expression for the CPU.
POOLX_DETAIL_ENTRY region input_region(const expression& e, const region& part);

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
