// Adapts a reducer that is written as docs/extending.md describes. The library's own statistics are written so too.
#pragma once

#include <poolx/tensor/arithmetic.hpp>

#include <array>

namespace poolx::detail {

/// As std::array, whose members are not usable in device code.
template <class V, std::size_t N>
struct state_array {
    static constexpr std::size_t count = N;

    V parts[N];

    POOLX_HOST_DEVICE constexpr V& operator[](std::size_t i) { return parts[i]; }
    POOLX_HOST_DEVICE constexpr const V& operator[](std::size_t i) const { return parts[i]; }
};

/// A state as so many parts of one type.
template <class State>
struct state_layout {
    using part = State;
    static constexpr std::size_t count = 1;
    template <class V>
    using of = V;
};
template <template <class, std::size_t> class Array, class Part, std::size_t N>
    requires std::same_as<Array<Part, N>, std::array<Part, N>> || std::same_as<Array<Part, N>, state_array<Part, N>>
struct state_layout<Array<Part, N>> {
    using part = Part;
    static constexpr std::size_t count = N;
    template <class V>
    using of = Array<V, N>;
};

template <class State>
concept array_state = !std::same_as<typename state_layout<State>::part, State>;

/// Whether a reducer's state follows the type of its elements, and so would be rounded to 16 bits at each merge.
template <class User, class T>
concept needs_widening = short_float<T> && requires(const User& user, const T& x, const float& wide) {
    user.identity();
    requires std::same_as<typename state_layout<decltype(user.lift(x))>::part, T>;
    requires std::same_as<typename state_layout<decltype(user.lift(wide))>::part, float>;
};

/// Fills in the members that a user's reducer leaves out.
template <class T, class User>
struct user_reducer {
    [[no_unique_address]] User user;

    POOLX_DETAIL_ANY_SPACE
    template <class V>
    POOLX_HOST_DEVICE auto lift(const V& x) const {
        if constexpr (requires { user.lift(x); }) {
            return user.lift(x);
        } else if constexpr (std::same_as<V, T>) {
            return detail::convert<accumulator_t<T>>(x);
        } else {
            return x;
        }
    }

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE A merge(const A& a, const A& b) const {
        return static_cast<A>(user.merge(a, b));
    }

    POOLX_DETAIL_ANY_SPACE
    template <class A>
    POOLX_HOST_DEVICE auto finish(const A& a, index_t count) const {
        if constexpr (requires { user.finish(a, count); }) {
            return user.finish(a, count);
        } else if constexpr (std::same_as<A, accumulator_t<T>>) {
            return detail::convert<T>(a);
        } else {
            return a;
        }
    }
};

template <class T, class User>
struct custom_reducer : user_reducer<T, User> {
    using base = user_reducer<T, User>;
    using input = T;
    /// What the user's `lift` is given.
    using lifted = std::conditional_t<needs_widening<User, T>, float, T>;
    using accumulator = decltype(std::declval<base>().lift(std::declval<lifted>()));
    using total = accumulator;
    using result = decltype(std::declval<base>().finish(std::declval<base>().lift(std::declval<T>()), 1));
    static constexpr bool commutative = requires { requires User::commutative; };
    static constexpr int degree = [] {
        if constexpr (requires { User::statistic_degree; }) return User::statistic_degree;
        return 0;
    }();

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE accumulator lift(const T& x) const { return base::lift(static_cast<const lifted&>(x)); }

    POOLX_DETAIL_ANY_SPACE
    POOLX_HOST_DEVICE result finish(const accumulator& a, index_t count) const {
        if constexpr (needs_widening<User, T> && array_state<result>) {
            const auto wide = base::finish(a, count);
            result narrow;
            for (std::size_t i = 0; i < state_layout<result>::count; ++i)
                narrow[i] = static_cast<typename state_layout<result>::part>(wide[i]);
            return narrow;
        } else {
            return static_cast<result>(base::finish(a, count));
        }
    }
};

template <class Reducer>
inline constexpr bool is_custom = false;
template <class T, class User>
inline constexpr bool is_custom<custom_reducer<T, User>> = true;

/// A member with the wrong signature would otherwise pass for one that is left out.
template <class T, class User>
constexpr auto require_reducer() {
    using state = typename custom_reducer<T, User>::accumulator;
    constexpr bool merges = requires(const User& user, const state& a) { user.merge(a, a); };
    constexpr bool lifts = requires(const User& user, const T& x) { user.lift(x); };
    constexpr bool has_lift = requires { &User::lift; } || requires(User& user, T& x) { user.lift(x); };
    constexpr bool finishes = requires(const User& user, const state& a) { user.finish(a, index_t{1}); };
    constexpr bool has_finish = requires { &User::finish; } || requires(User& user, state& a) { user.finish(a); } ||
                                requires(User& user, state& a, index_t& count) { user.finish(a, count); };
    static_assert(lifts || !has_lift, "poolx: a reducer's lift(x) must be const and take a const element");
    static_assert(merges, "poolx: a reducer needs a const member merge(a, b)");
    static_assert(finishes || !has_finish,
                  "poolx: a reducer's finish must be const and take a const state and a count");
    return true;
}

} // namespace poolx::detail
