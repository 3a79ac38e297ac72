// Everything but the opt-in headers: cuda/cuda.hpp, xtensor.hpp, dlpack.hpp and mdspan.hpp.
#pragma once

#include <poolx/eager/check_gradient.hpp>
#include <poolx/eager/evaluate.hpp>
#include <poolx/eager/tape.hpp>
#include <poolx/expression/lazy.hpp>
#include <poolx/ops/autodiff.hpp>
#include <poolx/ops/bias.hpp>
#include <poolx/ops/broadcast.hpp>
#include <poolx/ops/elementwise.hpp>
#include <poolx/ops/extend.hpp>
#include <poolx/ops/functions.hpp>
#include <poolx/ops/gradients.hpp>
#include <poolx/ops/importers.hpp>
#include <poolx/ops/pooling.hpp>
#include <poolx/ops/pooling_family.hpp>
#include <poolx/ops/remap.hpp>
#include <poolx/ops/resize.hpp>
#include <poolx/ops/statistics.hpp>
#include <poolx/ops/tiles.hpp>
#include <poolx/ops/usage.hpp>
#include <poolx/ops/weighted.hpp>
#include <poolx/ops/windows.hpp>
#include <poolx/version.hpp>
