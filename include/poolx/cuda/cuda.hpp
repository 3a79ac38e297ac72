// The library with its CUDA back end. docs/cuda.md describes it.
#pragma once

#include <poolx/cuda/error.hpp>
#include <poolx/cuda/executor.hpp>
#include <poolx/cuda/lazy.hpp>
#include <poolx/cuda/ranges.hpp>
#include <poolx/cuda/tensor.hpp>
#include <poolx/cuda/transfer.hpp>
#include <poolx/cuda/view.hpp>
#include <poolx/poolx.hpp>
