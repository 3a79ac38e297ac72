// One node of an ONNX graph, as an engine holds it once the model is loaded.
#pragma once

#include <poolx/runtime.hpp>

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace onnx {

namespace rt = poolx::runtime;

struct node {
    std::string op;
    /// A single integer is a list of one.
    std::map<std::string, std::variant<rt::list, std::string>> attributes;
    /// Dense and row-major. An omitted one has no axes.
    std::vector<rt::array> inputs;
};

/// An output's elements in row-major order, and its shape.
struct output {
    rt::expression elements;
    rt::list shape = elements.shape();
};

/// Throws a `std::invalid_argument` that names what is wrong or not supported.
std::vector<output> outputs_of(const node& n);

} // namespace onnx
