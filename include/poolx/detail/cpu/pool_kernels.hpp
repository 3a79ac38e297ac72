// What the passes need of an element type, behind one interface, so that they are compiled once for all types.
#pragma once

#include <poolx/detail/cpu/copy.hpp>
#include <poolx/detail/cpu/fold.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Pointers are to states unless a call says otherwise. Offsets count elements.
class pool_kernels {
public:
    const algebra_traits traits;
    const index_t state_size;

    /// Passes alternate between buffers 0 and 1.
    static constexpr int counts_buffer = 2;
    static constexpr int masks_buffer = 3;

    virtual void fold(const fold_call& call, const run& r) = 0;
    virtual void* reserve(int buffer, index_t count) = 0;
    /// Fills rows with the identity, or with a count. May spill a vector past each row.
    virtual void pad(void* first, index_t length, loop<1> rows) = 0;
    virtual void fill_counts(void* first, index_t length, index_t count) = 0;
    virtual traffic& ahead() = 0;

    void* advanced(void* states, index_t count) const { return static_cast<std::byte*>(states) + count * state_size; }

    pool_kernels(const pool_kernels&) = delete;
    pool_kernels& operator=(const pool_kernels&) = delete;
    virtual ~pool_kernels() = default;

protected:
    pool_kernels(const algebra_traits& algebra, index_t size) : traits(algebra), state_size(size) {}
};

/// With a `Sharing` algebra, these are the kernels of a transpose: that one divides the input, and `Algebra`
/// adds the shares up.
template <class Algebra, class Sharing = void>
class typed_pool_kernels final : public pool_kernels {
    using state = typename Algebra::state;
    static constexpr bool spreads = !std::is_void_v<Sharing>;

public:
    typed_pool_kernels(const Algebra& algebra, traffic& ahead)
        : pool_kernels(Algebra::traits, sizeof(state)), algebra_(algebra), ahead_(ahead) {}

    const Algebra& algebra() const { return algebra_; }

    void fold(const fold_call& call, const run& r) override {
        if constexpr (spreads) {
            if (call.from_input) return share(call, r);
            if (r.tap_count == 0 && call.to_output)
                return clear(static_cast<typename Algebra::output*>(call.target), r);
            if (r.tap_count == 0) return clear(static_cast<state*>(call.target), r);
        }
        host::fold(algebra_, call, r, ahead_);
    }

    void* reserve(int buffer, index_t count) override { return buffers_[buffer].reserve(count + Algebra::lanes); }

    void pad(void* first, index_t length, loop<1> rows) override {
        if constexpr (Algebra::lanes > 1) {
            const state nothing = spreads ? state{} : algebra_.identity();
            for (index_t row = 0; row < rows.count; ++row)
                host::fill_row<true>(static_cast<state*>(first) + row * rows.step[0], length, nothing);
        }
    }

    void fill_counts(void* first, index_t length, index_t count) override {
        if constexpr (Algebra::lanes > 1)
            host::fill_row<true>(static_cast<state*>(first), length, static_cast<state>(count));
    }

    traffic& ahead() override { return ahead_; }

private:
    void share(fold_call call, const run& r) {
        call.to_output = true;
        host::fold(Sharing{share_reducer<typename Sharing::input>{}}, call, r, ahead_);
    }

    /// For positions that no window covers.
    template <class T>
    static void clear(T* target, const run& r) {
        r.for_each_row(
            [&](index_t /*source*/, index_t at, index_t /*extra*/) { host::fill_row(target + at, r.length, T{}); });
    }

    Algebra algebra_;
    traffic& ahead_;
    scratch<state> buffers_[masks_buffer + 1];
};

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
