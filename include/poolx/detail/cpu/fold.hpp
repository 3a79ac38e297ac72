// Chooses the kernel that merges the taps of a run.
#pragma once

#include <poolx/detail/cpu/across_kernels.hpp>
#include <poolx/detail/cpu/row_kernels.hpp>

namespace poolx::detail::inline POOLX_DETAIL_BUILD::host {

/// Types without lanes.
template <class Algebra>
[[gnu::noinline]] void fold_elements(const Algebra& algebra, const fold_call& call, const run& r) {
    using state = typename Algebra::state;
    const auto read = [&](index_t at) -> state {
        if (call.from_input) return algebra.reducer.lift(static_cast<const typename Algebra::input*>(call.source)[at]);
        return static_cast<const state*>(call.source)[at];
    };
    r.for_each_row([&](index_t source, index_t target, index_t /*extra*/) {
        for (index_t j = 0; j < r.length; ++j) {
            state merged = read(source + j + r.taps[0].offset);
            for (index_t t = 1; t < r.tap_count; ++t)
                merged = algebra.reducer.merge(merged, read(source + j + r.taps[t].offset));
            if (call.to_output) {
                static_cast<typename Algebra::output*>(call.target)[target + j] =
                    algebra.reducer.finish(merged, r.divisor);
            } else {
                static_cast<state*>(call.target)[target + j] = std::move(merged);
            }
        }
    });
}

#ifdef POOLX_DETAIL_LANES

/// The most vectors at a time that waste little at a row's end.
constexpr index_t vectors_at_once(index_t vectors) {
    if (vectors % 4 == 0) return 4;
    if (vectors % 3 == 0) return 3;
    if (vectors > 18 || vectors == 7 || vectors == 11) return 4;
    return vectors % 2 == 1 ? 3 : 2;
}

template <class Folder>
auto* choose_kernel(const fold_call& call, const run& r) {
    constexpr index_t lanes = Folder::lanes;
    const index_t vectors = (r.length + lanes - 1) / lanes;
    if (r.slide_stride > 0) {
        if (r.length >= 4 * lanes && (vectors % 4 == 0 || vectors > 9)) return sliding<Folder, 4>;
        return r.length >= 2 * lanes ? sliding<Folder, 2> : sliding<Folder, 1>;
    }
    if constexpr (!Folder::takes_bias) {
        if (call.mode == fold_mode::triples) return in_triples<Folder>;
        if (call.mode == fold_mode::across) return call.inner == 1 ? across<Folder> : across_groups<Folder>;
    }
    if constexpr (!Folder::lifts) {
        if (call.mode == fold_mode::masked) return along_rows<Folder, 1, 4, true>;
    }
    if (call.mode != fold_mode::lanewise && 2 * r.length > lanes)
        return vectors == 1 ? along_rows<Folder, 2, 1> : along_rows<Folder, 2, 2>;
    if (vectors == 1) return along_rows<Folder, 1, 1>;
    const index_t group = host::vectors_at_once(vectors);
    return group == 4 ? along_rows<Folder, 1, 4> : group == 3 ? along_rows<Folder, 1, 3> : along_rows<Folder, 1, 2>;
}

/// Takes many taps a few at a time along the whole row, since the processor foresees only a few streams. Each group
/// but the first is even, so that taps pair up as they would in one go.
template <class Folder>
POOLX_DETAIL_BOOKKEEPING void fold_lanes(const typename Folder::algebra_type& algebra, const fold_call& call,
                                         const run& r, traffic& ahead) {
    auto* kernel = host::choose_kernel<Folder>(call, r);
    const index_t vectors = r.length / Folder::lanes;
    const bool holds_states =
        !call.to_output || sizeof(typename Folder::algebra_type::output) == sizeof(typename Folder::state);
    const bool pieces_overlap = vectors <= 4 || r.length % (host::vectors_at_once(vectors) * Folder::lanes) != 0;
    if (r.tap_count <= 32 || call.mode != fold_mode::lanewise || r.slide_stride > 0 || !holds_states || pieces_overlap)
        return kernel(algebra, call, r, ahead);

    const index_t group = 2 * greater(4, 8192 / vector_bytes / vectors);
    r.for_each_row([&](index_t source, index_t target, index_t extra) {
        run row{{source, target, extra}, r.length};
        row.divisor = r.divisor;
        fold_call some = call;
        some.in_groups = true;
        for (index_t done = 0; done < r.tap_count; done += row.tap_count, some.continues = true) {
            row.taps = r.taps + done;
            row.tap_count = lesser(done == 0 ? group - 1 : group, r.tap_count - done);
            some.to_output = call.to_output && done + row.tap_count == r.tap_count;
            kernel(algebra, some, row, ahead);
        }
    });
}

#endif

template <class Algebra>
void fold(const Algebra& algebra, const fold_call& call, const run& r, [[maybe_unused]] traffic& ahead) {
    if constexpr (Algebra::lanes == 1) {
        host::fold_elements(algebra, call, r);
    } else {
#ifdef POOLX_DETAIL_LANES
        if constexpr (Algebra::traits.finish == finishing::in_own_pass) {
            if (call.to_output) return host::finish_rows(algebra, call, r, ahead);
        }
        // An algebra may name a simpler one that merges alike, to share its kernels.
        if constexpr (!Algebra::traits.plain_input) {
            if (call.from_input)
                return host::fold_lanes<folder<typename Algebra::lifting, true>>(algebra, call, r, ahead);
        }
        host::fold_lanes<folder<typename Algebra::merging, false>>(algebra, call, r, ahead);
#endif
    }
}

} // namespace poolx::detail::inline POOLX_DETAIL_BUILD::host
