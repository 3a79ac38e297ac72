// A poolx expression as xtensor sees it. xt::xgenerator would not do: its bulk assignment is
// noexcept, and it claims to read no memory, so that `a = f(a)` frees `a` first.
#pragma once

#include <poolx/eager/evaluate.hpp>
#include <poolx/interop/foreign_view.hpp>
#include <poolx/support/indexed_range.hpp>

#include <xtensor/containers/xarray.hpp>
#include <xtensor/containers/xtensor.hpp>

#include <exception>
#include <memory>

namespace poolx::detail {
inline namespace POOLX_DETAIL_BUILD {
template <class E>
class xtensor_node;
}
} // namespace poolx::detail

template <class E>
struct xt::xiterable_inner_types<poolx::detail::xtensor_node<E>> {
    using inner_shape_type = std::array<std::size_t, poolx::detail::rank_of<E>>;
    using const_stepper = xt::xindexed_stepper<poolx::detail::xtensor_node<E>, true>;
    using stepper = const_stepper;
};

template <class E>
struct xt::xcontainer_inner_types<poolx::detail::xtensor_node<E>> {
    using reference = poolx::detail::value_of<E>;
    using const_reference = reference;
    using size_type = std::size_t;
};

namespace poolx::detail {

template <std::size_t R>
std::array<std::size_t, R> xtensor_shape(const shape<R>& extents) {
    std::array<std::size_t, R> result{};
    for (std::size_t axis = 0; axis < R; ++axis) result[axis] = static_cast<std::size_t>(extents[axis]);
    return result;
}

inline namespace POOLX_DETAIL_BUILD {

template <class E>
auto evaluate_as_xtensor(const E& e, const cpu& executor) {
    static_assert(std::same_as<space_of<E>, host_space>, "poolx: xtensor needs host memory; copy with to_host");
    auto result =
        xt::xtensor<value_of<E>, rank_of<E>, xt::layout_type::row_major>::from_shape(detail::xtensor_shape(e.shape()));
    poolx::assign(poolx::view<layout_of<E>>(result.data(), e.shape()), e, executor);
    return result;
}

/// All elements of an expression. xtensor asks for them where nothing may throw, so a failure waits for the first read.
template <class T>
class snapshot {
public:
    snapshot() = default;

    template <class E>
    snapshot(const E& e, const cpu& executor) noexcept {
#ifdef __cpp_exceptions
        try {
#endif
            const auto values = std::make_shared<tensor<T, layout_of<E>>>(poolx::eval(e, executor));
            first_ = {values, values->data()};
#ifdef __cpp_exceptions
        } catch (...) {
            failure_ = std::current_exception();
        }
#endif
    }

    T operator[](index_t i) const {
        if (first_ == nullptr) [[unlikely]]
            std::rethrow_exception(failure_);
        return first_.get()[i];
    }

private:
    std::shared_ptr<const T> first_;
    std::exception_ptr failure_;
};

/// xtensor assumes that an expression of a type that it does not know reads the destination, as this one may.
template <class E>
class xtensor_node : public xt::xsharable_expression<xtensor_node<E>>,
                     public xt::xconst_iterable<xtensor_node<E>>,
                     public xt::xconst_accessible<xtensor_node<E>> {
    static constexpr std::size_t axes = rank_of<E>;

public:
    using expression_tag = xt::xtensor_expression_tag;
    using value_type = value_of<E>;
    using reference = value_type;
    using const_reference = value_type;
    using pointer = value_type*;
    using const_pointer = const value_type*;
    using size_type = std::size_t;
    using difference_type = std::ptrdiff_t;
    using shape_type = std::array<std::size_t, axes>;
    using inner_shape_type = shape_type;
    using const_stepper = xt::xindexed_stepper<xtensor_node, true>;
    using stepper = const_stepper;
    using bool_load_type = xt::bool_load_type<value_type>;

    static constexpr xt::layout_type static_layout = xt::layout_type::dynamic;
    static constexpr bool contiguous_layout = false;

    xtensor_node(E e, cpu executor)
        : e_(std::move(e)), executor_(std::move(executor)), shape_(detail::xtensor_shape(e_.shape())) {
        evaluation<host_space> call("as_xexpression");
        node& root = call.write(call.record(e_), writable_view_of<E>(detail::unchecked{}, nullptr, e_.shape(), {}));
        detail::check_tiles_cover("as_xexpression", call.nodes.memory, detail::in_order(call.nodes.memory, root));
    }

    using xt::xconst_accessible<xtensor_node>::shape;
    const shape_type& shape() const noexcept { return shape_; }
    xt::layout_type layout() const noexcept { return static_layout; }
    bool is_contiguous() const noexcept { return false; }

    /// By xtensor's rules: indices line up at the last axis, and an axis of extent 1 broadcasts.
    template <class Iterator>
    value_type element(Iterator first, Iterator last) const {
        poolx::shape<axes> position;
        for (std::size_t axis = axes; axis-- > 0 && last != first;) {
            --last;
            if (shape_[axis] != 1) position[axis] = static_cast<index_t>(*last);
        }
        return e_[position];
    }

    template <class... I>
    value_type operator()(I... position) const {
        const std::array<std::size_t, sizeof...(I)> indices{static_cast<std::size_t>(position)...};
        return element(indices.begin(), indices.end());
    }

    template <class... I>
    value_type unchecked(I... position) const {
        return (*this)(position...);
    }

    template <class Shape>
    bool broadcast_shape(Shape& result, bool /*reuse_cache*/ = false) const {
        return xt::broadcast_shape(shape_, result);
    }

    template <class Strides>
    bool has_linear_assign(const Strides& strides) const noexcept {
        const poolx::shape<axes> dense = detail::dense_strides(e_.shape());
        bool agrees = strides.size() == axes;
        for (std::size_t axis = 0; axis < axes && agrees; ++axis)
            agrees = shape_[axis] == 1 || strides[axis] == dense[axis];
        return agrees;
    }

    using linear_iterator = indexed_iterator<snapshot<value_type>>;
    using const_linear_iterator = linear_iterator;
    linear_iterator linear_cbegin() const noexcept { return {{e_, executor_}, 0}; }
    linear_iterator linear_cend() const noexcept { return {{}, e_.size()}; }
    linear_iterator linear_begin() const noexcept { return linear_cbegin(); }
    linear_iterator linear_end() const noexcept { return linear_cend(); }

    template <class Shape>
    const_stepper stepper_begin(const Shape& whole) const noexcept {
        return const_stepper(this, whole.size() - axes);
    }

    template <class Shape>
    const_stepper stepper_end(const Shape& whole, xt::layout_type /*order*/) const noexcept {
        return const_stepper(this, whole.size() - axes, true);
    }

    /// xtensor's hook for assigning a whole expression. An array of the right shape keeps its buffer.
    template <class A>
    void assign_to(xt::xexpression<A>& destination) const {
        A& array = destination.derived_cast();
        constexpr bool is_like_ours = std::same_as<A, xt::xtensor<value_type, axes, xt::layout_type::row_major>> ||
                                      std::same_as<A, xt::xarray<value_type, xt::layout_type::row_major>>;
        if constexpr (is_like_ours) {
            if (!std::equal(shape_.begin(), shape_.end(), array.shape().begin(), array.shape().end())) {
                array = detail::evaluate_as_xtensor(e_, executor_);
                return;
            }
            const auto target = poolx::view<layout_of<E>>(array.data(), e_.shape());
            evaluation<host_space> call("assign");
            node& root = call.write(call.record(e_), target);
            const node_list order = detail::in_order(call.nodes.memory, root);
            if (detail::find_overlap(call.nodes.memory, order, root.addresses_in_memory(), true) == nullptr)
                return call.run(order, executor_);
        }
        xt::assign_xexpression(destination, detail::evaluate_as_xtensor(e_, executor_));
    }

private:
    E e_;
    cpu executor_;
    shape_type shape_;
};

} // namespace POOLX_DETAIL_BUILD
} // namespace poolx::detail
