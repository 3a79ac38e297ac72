// Everything but the opt-in headers: cuda/cuda.hpp, xtensor.hpp, dlpack.hpp and mdspan.hpp.
#pragma once

#include <poolx/bias.hpp>
#include <poolx/elementwise.hpp>
#include <poolx/evaluate.hpp>
#include <poolx/gradients.hpp>
#include <poolx/pooling.hpp>
#include <poolx/pooling_family.hpp>
#include <poolx/remap.hpp>
#include <poolx/tiles.hpp>
#include <poolx/version.hpp>
#if __has_include(<poolx/autodiff.hpp>)
#include <poolx/autodiff.hpp>
#endif
#if __has_include(<poolx/check_gradient.hpp>)
#include <poolx/check_gradient.hpp>
#endif
#if __has_include(<poolx/importers.hpp>)
#include <poolx/importers.hpp>
#endif
#if __has_include(<poolx/windows.hpp>)
#include <poolx/windows.hpp>
#endif
