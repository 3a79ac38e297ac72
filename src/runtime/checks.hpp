// Axes, windows and the checks that types make for the typed ops. Nothing here depends on the device.
#pragma once

#include <poolx/poolx.hpp>
#include <poolx/runtime/ops.hpp>

namespace poolx::runtime::inline POOLX_DETAIL_ENGINE {

/// Shapes and windows are kept as this layout has them, whatever the user's is.
using widest = channels_first<most_spatial_axes>;
using numbers = poolx::shape<widest::rank>;
using detail::fail;

inline constexpr std::size_t most_spatial_axes_on_gpu = 3;

/// The types, by their `dtype`.
template <class T>
inline constexpr auto dtype_of =
    []<class... All>(std::type_identity<All>... /*types*/) {
        std::uint8_t number = 0;
        static_cast<void>(((std::same_as<T, All> || (++number, false)) || ...));
        return static_cast<dtype>(number);
    }(std::type_identity<bool>{}, std::type_identity<std::int8_t>{}, std::type_identity<std::uint8_t>{},
      std::type_identity<std::int16_t>{}, std::type_identity<std::uint16_t>{}, std::type_identity<std::int32_t>{},
      std::type_identity<std::uint32_t>{}, std::type_identity<std::int64_t>{}, std::type_identity<std::uint64_t>{},
      std::type_identity<half>{}, std::type_identity<poolx::bfloat16>{}, std::type_identity<float>{},
      std::type_identity<double>{});

inline bool is_floating(dtype type) { return type >= dtype::float16; }

inline std::size_t size_of(dtype type) {
    constexpr std::size_t sizes[]{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return sizes[static_cast<std::size_t>(type)];
}

/// The unsigned type of the same size.
inline dtype bits_of(dtype type) {
    const std::size_t size = size_of(type);
    return size == 1 ? dtype::uint8 : size == 2 ? dtype::uint16 : size == 4 ? dtype::uint32 : dtype::uint64;
}

/// Where a user's axes are among those of `widest`.
struct axes {
    layout arrangement;
    std::size_t spatial_rank;

    axes(const expression& x) : arrangement(x.layout()), spatial_rank(x.spatial_rank()) {}
    axes(const char* op, layout given, std::size_t all);

    bool operator==(const axes&) const = default;

    std::size_t rank() const { return spatial_rank + (arrangement == layout::plain ? 0 : 2); }
    std::size_t first_spatial() const { return widest::rank - spatial_rank; }
    std::size_t place_of(std::size_t axis) const;

    numbers placed(const char* op, const char* name, const list& values, index_t otherwise) const;
    list named(const numbers& values) const;
    /// From one value, or one for each spatial axis. None give `otherwise` too.
    poolx::shape<most_spatial_axes> spatial(const char* op, const list& values, index_t otherwise) const;
    void require_channels(const char* op) const;
};

struct internals {
    static auto& extents(auto& x) { return x.extents_; }
    static auto& node(auto& x) { return x.node_; }
    static auto& type(auto& x) { return x.type_; }
    static auto& layout(auto& x) { return x.layout_; }
    /// Whether its node has the channels as its last axis. Only on the GPU.
    static auto& has_inner_channels(auto& x) { return x.has_inner_channels_; }
    static auto& has_variable(auto& x) { return x.has_variable_; }
    static auto& is_variable(auto& x) { return x.is_variable_; }

    /// With no node or extents yet: a model for `like`.
    static expression blank(const char* op, const axes& named, int device, bool has_inner_channels);
    /// With the model's axes and device.
    static expression like(const expression& model, detail::shared_handle node, const numbers& extents, dtype type,
                           bool has_variable);
};

/// Whether gradients may pass through it.
inline bool varies(const expression& x) { return internals::has_variable(x) && is_floating(x.type()); }

/// The same bits.
inline expression retyped(expression x, dtype type) {
    internals::type(x) = type;
    return x;
}

/// Gives f(T{}) for the T among these that `type` names.
template <class T, class... Others, class F>
auto with_type([[maybe_unused]] dtype type, const F& f) {
    if constexpr (sizeof...(Others) > 0) {
        if (type != dtype_of<T>) return runtime::with_type<Others...>(type, f);
    }
    return f(T{});
}

template <class F>
auto with_any_type(dtype type, const F& f) {
    return runtime::with_type<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                              std::int64_t, std::uint64_t, half, poolx::bfloat16, float, double>(type, f);
}

template <class F>
auto with_bits(dtype type, const F& f) {
    return runtime::with_type<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(bits_of(type), f);
}

/// The first of these that holds all values of a type; floating ones hold only their like, unless no other does.
dtype holder_of(dtype type, std::initializer_list<dtype> choices);

/// x, for an op that also takes `model`: on the same device, and with the channels in the same place.
expression beside(const char* op, const expression& model, const expression& x);

// Checks.
void require_floating(const char* op, const expression& x);
void require_number(const char* op, const expression& x);
void require_same_type(const char* op, const expression& a, const expression& b);
void require_same_device(const char* op, int a, int b);
void require_window_axes(const char* op, const expression& x);
void require_shape(const char* op, const char* name, const expression& x, const axes& named, const numbers& expected);
numbers checked_shape(const char* op, const list& shape, const axes& named);

numbers strides_of(const char* op, const array& x, const axes& named);
void check_destination(const char* op, const char* name, const array& destination, const expression& e);

/// The bits of a scalar as an element. Refuses one beyond the type's range.
std::uint64_t element_bits(const char* op, const scalar& value, dtype type);

template <class T>
T element_as(const char* op, const scalar& value, dtype type) {
    if constexpr (std::floating_point<T>) {
        const std::uint64_t bits = element_bits(op, value, type);
        if (type == dtype::float16) return half::from_bits(static_cast<std::uint16_t>(bits));
        if (type == dtype::bfloat16) return poolx::bfloat16::from_bits(static_cast<std::uint16_t>(bits));
        return std::bit_cast<T>(static_cast<detail::host::sized_integer<sizeof(T), false>>(bits));
    } else {
        return static_cast<T>(element_bits(op, value, type));
    }
}

// Windows.
using geometry = detail::geometry<widest::rank>;

enum class takes : std::uint8_t { boxes, bins, footprints, all };

/// On a tensor with these extents and the axes of `model`.
geometry geometry_of(const char* op, const numbers& input, const expression& model, const window& w, takes kinds);

inline geometry geometry_of(const char* op, const expression& x, const window& w, takes kinds = takes::boxes) {
    return geometry_of(op, internals::extents(x), x, w, kinds);
}

} // namespace poolx::runtime::inline POOLX_DETAIL_ENGINE
