// Everything but the opt-in headers: cuda/cuda.hpp, xtensor.hpp, dlpack.hpp and mdspan.hpp.
#pragma once

#include <poolx/autodiff.hpp>
#include <poolx/bias.hpp>
#include <poolx/broadcast.hpp>
#include <poolx/check_gradient.hpp>
#include <poolx/elementwise.hpp>
#include <poolx/evaluate.hpp>
#include <poolx/explain.hpp>
#include <poolx/extend.hpp>
#include <poolx/functions.hpp>
#include <poolx/gradients.hpp>
#include <poolx/importers.hpp>
#include <poolx/pooling.hpp>
#include <poolx/pooling_family.hpp>
#include <poolx/remap.hpp>
#include <poolx/statistics.hpp>
#include <poolx/tape.hpp>
#include <poolx/tiles.hpp>
#include <poolx/version.hpp>
#include <poolx/windows.hpp>
