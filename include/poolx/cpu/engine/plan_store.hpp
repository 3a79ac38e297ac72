// Each thread keeps the plans and programs that it has worked out. They depend on shapes and strides alone, and the
// layers of a network come round again.
#pragma once

#include <poolx/cpu/plan/planner.hpp>
#include <poolx/cpu/plan/strip_writer.hpp>

namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE {

/// All that a plan and its programs depend on.
struct pool_request {
    const reducer_kernels* kernels;
    std::size_t rank;
    const axis_geometry* windows;
    direction way = direction::pooled;
    bool count_padding = false;
    /// If an axis is cut into chunks, the targets stay states, unless they are winners.
    chunking chunks{};
    alignas(8) std::byte identity[most_identity_bytes]{};
    /// For kernels that are not weighted, a footprint's mask.
    std::span<const double> weights{};
};

/// Boxes with equal keys along every axis have the same program.
struct box_key {
    index_t extent;
    /// The origin, or where no border is near, -1 less its phase.
    index_t place;
    offsets strides;
};

struct placed_program {
    const program* code;
    /// From the tile's first elements to the strip's.
    offsets at;
};

/// A tile is a list of strips, and a strip has one entry in its own list.
struct known_box {
    known_box* next;
    box_key* keys;
    int flags;
    const placed_program* strips;
    index_t strip_count;
    index_t scratch;
};

struct known_pool {
    known_pool* next;
    std::uint64_t hash;
    pool_request request;
    /// What the request's kernels said. Once a plugin is unloaded, other kernels may come to the same address.
    reducer_traits traits;
    element_type state;
    axis_geometry windows[most_axes];
    pool_plan plan;
    progression regular[most_axes];
    /// These lists are void if the generation has passed.
    unsigned generation;
    known_box* tiles;
    known_box* strips;
};

class plan_store {
public:
    static plan_store& of_this_thread() {
        // Never destroyed, only emptied, so that a destructor that runs late may still call poolx.
        alignas(plan_store) thread_local std::byte storage[sizeof(plan_store)];
        thread_local plan_store* store = nullptr;
        if (store == nullptr) [[unlikely]]
            store = new (storage) plan_store;
        return *store;
    }

    /// While one lives, the thread's plans stay where they are.
    class lease {
    public:
        lease() : store(of_this_thread()) {
            if (store.leases_++ == 0 && store.plans_.has_grown()) store.forget_plans();
        }
        lease(const lease&) = delete;
        lease& operator=(const lease&) = delete;
        ~lease() { --store.leases_; }

        plan_store& store;
    };

    /// While one lives, the thread's programs stay too: a user's reducer may call poolx in the middle of one.
    class replay {
    public:
        explicit replay(plan_store& store) : store_(store) {
            if (store.replays_++ == 0 && store.programs.has_grown()) store.forget_programs();
        }
        replay(const replay&) = delete;
        replay& operator=(const replay&) = delete;
        ~replay() { --store_.replays_; }

    private:
        plan_store& store_;
    };

    [[gnu::noinline]] known_pool& find(const pool_request& r) {
        std::uint64_t hash = reinterpret_cast<std::uintptr_t>(r.kernels);
        for (std::size_t axis = 0; axis < r.rank; ++axis)
            hash = hash * 33 + static_cast<std::uint64_t>(r.windows[axis].input + 1021 * r.windows[axis].output);
        for (const double weight : r.weights) hash = hash * 33 + std::bit_cast<std::uint64_t>(weight);
        known_pool*& bucket = buckets_[hash * 0x9e3779b97f4a7c15U >> 58];
        for (known_pool* known = bucket; known != nullptr; known = known->next) {
            if (known->hash == hash && is_same(known->request, r) && has_kernels(*known, *r.kernels)) return *known;
        }
        return add(r, hash, bucket);
    }

    [[gnu::noinline]] const known_box& tile(known_pool& pool, const region& part, const tile_layout& layout) {
        if (std::exchange(pool.generation, generation) != generation) pool.tiles = pool.strips = nullptr;
        const known_box* found = look_up(pool.tiles, pool, part, layout);
        return found != nullptr ? *found : add_tile(pool, part, layout);
    }

    /// Takes the memory now that a later call might need.
    void get_ready() {
        plans_.leave_local(64 * 1024);
        programs.leave_local(256 * 1024);
    }

    local_arena<6 * 1024> programs;
    unsigned generation = 0;

private:
    /// The C library keeps the code of a thread's destructors loaded until they have run.
    struct releaser {
        ~releaser() {
            of_this_thread().forget_plans();
            spare_blocks::of_this_thread().free_all();
        }
    };

    [[gnu::noinline]] plan_store() { thread_local const releaser until_exit; }

    static bool has_kernels(const known_pool& pool, const reducer_kernels& kernels) {
        return std::memcmp(&pool.traits, &kernels.traits, sizeof pool.traits) == 0 &&
               std::memcmp(&pool.state, kernels.state, sizeof pool.state) == 0;
    }

    static bool is_same(const pool_request& a, const pool_request& b) {
        if (a.kernels != b.kernels || a.rank != b.rank || a.way != b.way || a.count_padding != b.count_padding ||
            a.chunks != b.chunks || a.weights.size() != b.weights.size() ||
            std::memcmp(a.identity, b.identity, sizeof a.identity) != 0)
            return false;
        for (std::size_t axis = 0; axis < a.rank; ++axis) {
            if (a.windows[axis] != b.windows[axis]) return false;
        }
        return a.weights.empty() || std::memcmp(a.weights.data(), b.weights.data(), a.weights.size_bytes()) == 0;
    }

    POOLX_DETAIL_INLINE static index_t place_of(const known_pool& pool, std::size_t axis, const region& part) {
        const index_t origin = part.origin[axis];
        const progression& regular = pool.regular[axis];
        if (origin < regular.first || origin + part.extents[axis] > regular.first + regular.count) return origin;
        const index_t period = pool.plan.lines[axis].period();
        return period == 1 ? -1 : -1 - origin % period;
    }

    static int flags_of(const tile_layout& layout) { return (layout.has_beside ? 2 : 0) + (layout.solid ? 1 : 0); }

    /// Looks at the latest few only, as irregular windows make every box different.
    [[gnu::noinline]] static const known_box* look_up(const known_box* known, const known_pool& pool,
                                                      const region& part, const tile_layout& layout) {
        for (int left = 128; known != nullptr && left > 0; known = known->next, --left) {
            bool same = known->flags == flags_of(layout);
            for (std::size_t axis = pool.plan.rank; same && axis-- > 0;) {
                const box_key& key = known->keys[axis];
                same = key.extent == part.extents[axis] && key.place == place_of(pool, axis, part) &&
                       key.strides == offsets{layout.source[axis], layout.target[axis], layout.beside[axis]};
            }
            if (same) return known;
        }
        return nullptr;
    }

    POOLX_DETAIL_BOOKKEEPING known_pool& add(const pool_request& r, std::uint64_t hash, known_pool*& bucket) {
        known_pool& pool = *new (plans_.list<known_pool>(1))
                               known_pool{bucket, hash, r, {}, {}, {}, {}, {}, generation, nullptr, nullptr};
        std::memcpy(&pool.traits, &r.kernels->traits, sizeof pool.traits);
        std::memcpy(&pool.state, r.kernels->state, sizeof pool.state);
        for (std::size_t axis = 0; axis < r.rank; ++axis) pool.windows[axis] = r.windows[axis];
        pool.request.windows = pool.windows;
        if (!r.weights.empty()) {
            double* kept = plans_.list<double>(static_cast<index_t>(r.weights.size()));
            std::memcpy(kept, r.weights.data(), r.weights.size_bytes());
            pool.request.weights = {pool.plan.weights = kept, r.weights.size()};
        }
        make_plan(pool.plan, r.kernels->traits, r.rank, r.windows, r.way, r.count_padding, r.chunks);
        for (std::size_t axis = 0; axis < r.rank; ++axis) pool.regular[axis] = pool.plan.lines[axis].regular();
        return *(bucket = &pool);
    }

    POOLX_DETAIL_BOOKKEEPING const known_box& add_box(known_box*& list, const known_pool& pool, const region& part,
                                                      const tile_layout& layout, const placed_program* strips,
                                                      index_t count) {
        box_key* keys = programs.list<box_key>(static_cast<index_t>(pool.plan.rank));
        for (std::size_t axis = 0; axis < pool.plan.rank; ++axis)
            keys[axis] = {part.extents[axis],
                          place_of(pool, axis, part),
                          {layout.source[axis], layout.target[axis], layout.beside[axis]}};
        index_t scratch = 0;
        for (index_t i = 0; i < count; ++i) scratch = greater(scratch, strips[i].code->scratch);
        return *(list = &programs.make<known_box>(known_box{list, keys, flags_of(layout), strips, count, scratch}));
    }

    POOLX_DETAIL_BOOKKEEPING const known_box& add_tile(known_pool& pool, const region& part,
                                                       const tile_layout& layout) {
        const pool_plan& plan = pool.plan;
        const dims extents = strip_extents(plan, part);
        grid all(plan.rank, part);
        for (std::size_t axis = 0; axis < plan.rank; ++axis) all.cut(axis, part.extents[axis], extents[axis]);
        const region read = source_box(plan, part);
        placed_program* strips = programs.list<placed_program>(all.size());
        for (index_t number = 0; number < all.size(); ++number) {
            const region strip = all[number];
            const known_box* found = look_up(pool.strips, pool, strip, layout);
            if (found == nullptr) {
                strip_writer writer(plan, strip, layout, programs);
                const placed_program alone{&programs.make<program>(writer.write()), {}};
                found = &add_box(pool.strips, pool, strip, layout, &programs.make<placed_program>(alone), 1);
            }
            const dims skipped = detail::minus(strip.origin, part.origin);
            strips[number] = {found->strips->code,
                              {detail::dot(detail::minus(source_box(plan, strip).origin, read.origin), layout.source),
                               detail::dot(skipped, layout.target), detail::dot(skipped, layout.beside)}};
        }
        return add_box(pool.tiles, pool, part, layout, strips, all.size());
    }

    POOLX_DETAIL_BOOKKEEPING void forget_programs() {
        programs.clear();
        ++generation;
    }

    POOLX_DETAIL_BOOKKEEPING void forget_plans() {
        forget_programs();
        plans_.clear();
        for (known_pool*& bucket : buckets_) bucket = nullptr;
    }

    local_arena<4 * 1024> plans_;
    known_pool* buckets_[64]{};
    int leases_ = 0;
    int replays_ = 0;
};

} // namespace poolx::detail::host::inline POOLX_DETAIL_ENGINE
