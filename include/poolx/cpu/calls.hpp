// What the engine and the kernels say to each other: pointers, counts and tables of functions.
#pragma once

#include <poolx/cpu/machine.hpp>
#include <poolx/support/arena.hpp>
#include <poolx/window/geometry.hpp>

#include <cstddef>
#include <limits>
#include <span>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

class traffic;

inline constexpr std::size_t most_axes = 8;

/// One number for each axis. Beyond a box's rank its origin is 0 and its extents are 1.
using dims = shape<most_axes>;
using region = box<most_axes>;

enum class direction : std::uint8_t {
    /// Each window merges its taps.
    pooled,
    /// Each position merges the windows that cover it.
    spread,
    /// Each window has one value, and only its divisor matters.
    counted
};

/// One number for each stream of a loop. `beside` moves with the target, at strides of its own.
struct offsets {
    index_t source;
    index_t target;
    index_t beside;

    friend constexpr bool operator==(const offsets&, const offsets&) = default;
};

POOLX_DETAIL_INLINE constexpr offsets stepped(const offsets& from, index_t count, const offsets& step) {
    return {from.source + count * step.source, from.target + count * step.target, from.beside + count * step.beside};
}

struct loop {
    index_t count;
    offsets step;

    friend constexpr bool operator==(const loop&, const loop&) = default;
};

inline constexpr loop once{1, {0, 0, 0}};

struct tap {
    index_t offset;
    /// What it adds to the row-major number of a position in the window.
    index_t number;
};

/// See kernels/scans.hpp.
enum class scanning : std::uint8_t { none, forwards, backwards };

/// In a scan, the offset of a tap that merges nothing.
inline constexpr index_t padding_tap = std::numeric_limits<index_t>::lowest();

/// The vectors that a kernel makes side by side, so that their merges do not wait for each other.
inline constexpr index_t group_slots = 4;

/// Those of them that fit the registers, with so many parts in a state. At a stride, each is picked from several.
constexpr index_t slots_for(index_t parts, index_t stride) { return parts > (stride == 1 ? 2 : 1) ? 2 : group_slots; }

/// Narrower lanes have no quick shuffles for that stride.
inline constexpr index_t least_bytes_at_stride_3 = 4;

/// What a weighted kernel takes from its node.
struct weighting {
    /// See `weight_places`.
    std::span<const double> table;
    /// A window without weight gives NaN rather than 0.
    bool empty_is_nan = false;
};

struct sweep_weights {
    /// What the sum is divided by.
    double total = 1;
    bool is_mean = false;
    /// Some weight is too small for the element type, so the taps have the square roots, to be applied twice.
    bool are_roots = false;
};

/// The last turn of a loop over groups may start early, so that it is full.
struct group_loop {
    index_t count;
    offsets step;
    offsets last_step;
};

/// Rows of targets that all merge the same taps. Distances count elements.
struct sweep {
    const tap* taps;
    index_t tap_count;
    index_t length;
    /// 1 for each stream that is used, or for the source a stride that the reducer can take.
    offsets row_step;
    loop rows;
    loop planes;

    /// The source holds the operand's elements rather than states.
    bool lifts;
    /// The target takes results rather than states.
    bool finishes;
    /// The target takes the states of chunks, each in one piece.
    bool makes_chunks;
    /// The taps' numbers do not ascend.
    bool is_unordered;
    /// Each divisor is `divisor` times the count that lies beside its target.
    bool has_counts;
    scanning scans;
    index_t divisor;
    sweep_weights weights;

    /// Where a group's vectors lie. They may repeat.
    offsets slots[group_slots];
    /// How many there are if they follow each other in one row, and else 0.
    index_t adjacent_slots;
    /// Innermost first.
    group_loop groups[3];
};

struct sweep_memory {
    const void* source;
    void* target;
    void* beside;
    /// A second source, with the strides of the first.
    const void* companion;
    /// The distance between the parts of a state.
    index_t part_distance;
    /// The reducer, or whatever else the kernel takes from its node.
    const void* op;
    /// A vector for each tap, if the kernel takes whole windows.
    void* workspace;
};

using sweep_kernel = void(const sweep&, const sweep_memory&, traffic&);

// See one_pass_calls.hpp.
struct slide;
struct global_fold;
struct bins;
using slide_kernel = void(const slide&, const void* source, void* target, traffic&);
using global_kernel = void(const global_fold&, const void* source, void* target, traffic&);
using bins_kernel = void(const bins&, const void* source, void* target, traffic&);

/// Rows of targets along a resized axis. Each is made of `taps` sources, and distances count elements. The tables have
/// `pitch` entries for each tap.
struct resampled_rows {
    index_t targets;
    index_t taps;
    index_t pitch;
    const index_t* offsets;
    /// Of the element type. A sum leaves out the taps of weight 0.
    const void* weights;
    loop rows;
    // For the wide kernel: each target is so many adjacent elements, and the next lies so far on.
    index_t length;
    index_t target_step;
    // For the narrow kernel, whose targets are adjacent. Unless `reach` is 0, a vector's sources lie within so many
    // vectors from its entry in `bases`, at these `places` among their 32-bit words.
    index_t reach;
    const index_t* bases;
    const std::int32_t* places;
};

struct resampling_kernels {
    void (*wide)(const resampled_rows&, const void* source, void* target, traffic&);
    void (*narrow)(const resampled_rows&, const void* source, void* target, traffic&);
    index_t lanes;
    index_t element_size;
};

/// Moves elements in two nested loops, whose steps count bytes.
using move_kernel = void(const std::byte* from, std::byte* to, const loop& inner, const loop& outer, traffic&);

struct element_type : element_storage {
    /// Null where bytes can be copied as they are.
    move_kernel* assign;
    /// Null unless elements fit lanes. The first has a source step of 0 in `inner`. The second has adjacent targets in
    /// `inner` and adjacent sources in `outer`, at least `granule_bytes` of each.
    move_kernel* repeat;
    move_kernel* transpose;
};

/// The reach of the cheapest shuffles.
inline constexpr index_t granule_bytes = 16;

inline constexpr index_t most_picked_bytes = 64;
inline constexpr index_t most_pick_sources = 8;
/// A pick that gives a zero.
inline constexpr std::uint8_t no_pick = 0x80;

/// One load that a vector of the target picks bytes from.
struct pick_source {
    std::uint8_t picks[most_picked_bytes];
    index_t offsets[2];
};

struct picked_vector {
    /// Or-ed into the result.
    std::uint8_t background[most_picked_bytes];
    index_t offset;
    const pick_source* sources;
    index_t source_count;
};

/// The kernels that serve all element types. Their loops count bytes.
struct byte_kernels {
    void (*copy_rows)(const std::byte* from, std::byte* to, index_t bytes, loop rows, loop planes, traffic&);
    /// Null without byte shuffles. It makes `picked_bytes`, and each stretch of `pick_reach` comes from one load.
    void (*pick)(const picked_vector&, const std::byte* from, std::byte* to, loop inner, loop outer, bool streamed,
                 traffic&);
    index_t picked_bytes;
    index_t pick_reach;
    /// Null where no store bypasses the cache.
    void (*fence)();
};

/// See lower/choose_kernels.hpp.
inline const byte_kernels& chosen_byte_kernels();

inline constexpr index_t most_identity_bytes = 64;

/// What a plan may assume of a reducer.
struct reducer_traits {
    index_t lanes = 1;
    /// The bytes of one part of a state. Each part has an array of its own.
    index_t state_bytes = 1;
    index_t state_parts = 1;
    bool commutative = false;
    /// A window can be merged one axis at a time.
    bool separable = true;
    /// It has a state that changes nothing when merged.
    bool has_identity = false;
    /// An element is a state already.
    bool plain_input = false;
    /// A state is a result already.
    bool plain_output = false;
    // Where they are not, whether they have the size of one part.
    bool input_fits_part = false;
    bool output_fits_part = false;
    bool divides = false;
    /// It uses the taps' numbers.
    bool numbered = false;
    /// So it can take them in any order too, at a price.
    bool orders_by_numbers = false;
    /// Its op is a `weighting`, a tap's number holds its weight, and no tap can stand for several.
    bool weighted = false;
    /// A weighted one divides by its weights' total.
    bool normalises = false;
    /// A tap may be merged twice.
    bool idempotent = false;
    /// All its kernels give the same NaN where two meet.
    bool fixes_nans = false;
    /// A row may take every other source, though it is not separable.
    bool halves_all = false;

    /// A merge takes longer than moving a state does.
    constexpr bool merges_dearly() const { return state_parts > 2; }

    /// Whether a row with so many taps may take its sources at a stride.
    constexpr bool takes_stride(index_t stride, index_t taps) const {
        constexpr index_t most_taps = 16;
        if (lanes == 1 || halves_all) return lanes > 1 && stride == 2;
        return separable && taps > 1 && taps <= most_taps &&
               (stride == 2 || (stride == 3 && state_bytes >= least_bytes_at_stride_3));
    }
};

/// The kernels of one reducer on one element type.
struct reducer_kernels {
    reducer_traits traits;
    const element_type* state;
    sweep_kernel* merge;
    void (*make_identity)(const void* op, void* state_parts);
    /// The most taps that one state can take.
    index_t capacity;
    // These need no passes. They are null unless it is commutative and its state is one vector, and the first
    // two for rarer types too.
    slide_kernel* slides = nullptr;
    slide_kernel* slides_planes = nullptr;
    global_kernel* folds = nullptr;
    bins_kernel* merges_bins = nullptr;
};

inline constexpr index_t longest_chunk = 4096;

struct reduction_kernels {
    /// The faster serves windows within its capacity.
    const reducer_kernels& fastest;
    const reducer_kernels& widest;
    const element_type& result;
    /// The states of a long window's chunks are merged in a wider type, and finished. Steps count elements.
    const reducer_kernels& chunked;
    const element_type& chunk;
    const element_type& total;
    void (*add)(const void* op, const void* chunks, index_t step, void* totals, index_t count, bool first);
    void (*finish)(const void* op, const void* totals, void* results, index_t step, index_t count, index_t divisor);
};

struct winner_kernels {
    const reducer_kernels& fastest;
    const reducer_kernels& widest;
    const element_type& tap;
    /// For long windows, on single elements.
    const element_type& value;
    bool (*beats)(const void* challenger, const void* best);
    void (*add_to_tap)(const void* tap, index_t amount, void* sum);
};

/// How the bits of a number are ordered.
struct number_format {
    bool is_known = false;
    bool is_signed = false;
    /// 0 for an integer.
    std::uint64_t infinity = 0;
};

/// For quantiles and modes, which take a whole window at once. The last has no limit.
struct ranking_kernels {
    const reducer_kernels* by_capacity[3];
    /// Set for the quantiles of built-in numbers.
    number_format format{};
};

/// The elements that an operand which repeats one value must hold.
inline constexpr index_t repeated_length = 64;

struct map_source {
    const void* first;
    /// All ones, or one less than the power of two after which it repeats.
    index_t mask;
};

using map_kernel = void(const void* function, const map_source* sources, void* target, index_t count, traffic&);

struct map_kernels {
    map_kernel* run;
    bool has_lanes;
};

// Sliding kernels that compute a chain too. Each stands in for a `plain` one.

/// If the pool's operand is a map with this kernel.
struct loading_kernel {
    map_kernel* map;
    bool (*accepts)(const void* function);
    slide_kernel* plain;
    slide_kernel* loading;
};

/// If the pool is this operand of the map.
struct finishing_kernel {
    std::size_t operand;
    slide_kernel* plain;
    slide_kernel* finishing;
};

/// Windows that each name one of their taps. `source` moves through the input's cells, `target` through the windows'
/// values, and `beside` through their tap numbers.
struct follow_call {
    void* cells;
    void* values;
    const void* numbers;
    /// Where each tap lies from its window's start. A number beyond the list names none.
    const index_t* tap_offsets;
    std::uint64_t tap_count;
    loop inner;
    loop outer;
    /// The position of the first window's start, for kernels that give or take positions rather than cells.
    index_t position;
};

using follow_kernel = void(const follow_call&, traffic&);

struct follow_kernels {
    follow_kernel* run;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
