// The soft skeleton of the clDice loss (Shit et al., 2021), as a loop whose length is chosen at run time.
#pragma once

#include <poolx/poolx.hpp>

using volume = poolx::lazy<float, poolx::ncdhw>;

/// By a cross of 7 cells.
inline volume erode(const volume& x) {
    const auto along = [&](const poolx::shape<3>& size) {
        return poolx::min_pool(x, {.size = size, .stride = 1, .padding = poolx::same});
    };
    return poolx::minimum(poolx::minimum(along({3, 1, 1}), along({1, 3, 1})), along({1, 1, 3}));
}

/// What an opening removes.
inline volume ridges(const volume& x) {
    return poolx::relu(x - poolx::max_pool(erode(x), {.size = 3, .stride = 1, .padding = poolx::same}));
}

inline volume soft_skeleton(volume image, int rounds) {
    volume skeleton = ridges(image);
    for (int round = 0; round < rounds; ++round) {
        image = erode(image); // the graph notices that `ridges` has asked for the same
        const volume fresh = ridges(image);
        skeleton = skeleton + poolx::relu(fresh - skeleton * fresh);
    }
    return skeleton;
}
