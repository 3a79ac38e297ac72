// Reads one ONNX node with its inputs as JSON, and prints its outputs:
//
//     {"op": "MaxPool", "attributes": {"kernel_shape": [2]}, "outputs": 1,
//      "inputs": [{"type": "uint8", "shape": [1, 1, 3], "bytes": [1, 3, 2]}]}
#include "node.hpp"

#include <nlohmann/json.hpp>

#include <iostream>

namespace {

namespace rt = poolx::runtime;
using nlohmann::json;
using bytes = std::vector<std::uint8_t>;

rt::dtype type_named(const std::string& name) {
    for (int number = 0; number <= static_cast<int>(rt::dtype::float64); ++number) {
        if (name == rt::name_of(static_cast<rt::dtype>(number))) return static_cast<rt::dtype>(number);
    }
    throw std::invalid_argument("the type " + name + " is not supported");
}

double size_in_bytes(rt::dtype type, const rt::list& shape) {
    double size = rt::to_dlpack(type).bits / 8.0;
    for (const poolx::index_t extent : shape) size *= static_cast<double>(extent);
    return size;
}

json run(const json& job) {
    onnx::node node{.op = job.at("op"), .attributes{}, .inputs{}};
    for (const auto& [name, value] : job.at("attributes").items()) {
        if (value.is_string()) {
            node.attributes[name] = value.get<std::string>();
        } else {
            node.attributes[name] = value.is_array() ? value.get<rt::list>() : rt::list{value.get<poolx::index_t>()};
        }
    }
    std::vector<bytes> memory;
    for (const json& given : job.at("inputs")) {
        rt::array& x = node.inputs.emplace_back();
        if (given.is_null()) continue;
        x = {memory.emplace_back(given.at("bytes").get<bytes>()).data(), type_named(given.at("type")),
             given.at("shape")};
        if (static_cast<double>(memory.back().size()) != size_in_bytes(x.type, x.shape))
            throw std::invalid_argument("an input's bytes do not fill its shape");
    }

    const std::vector<onnx::output> outputs = onnx::outputs_of(node);
    json results = json::array();
    for (std::size_t i = 0; i < job.at("outputs"); ++i) {
        const auto& [elements, shape] = outputs.at(i);
        bytes filled(static_cast<std::size_t>(size_in_bytes(elements.type(), shape)));
        rt::assign({filled.data(), elements.type(), elements.shape()}, elements);
        results.push_back({{"type", rt::name_of(elements.type())}, {"shape", shape}, {"bytes", filled}});
    }
    return results;
}

} // namespace

int main() try { std::cout << run(json::parse(std::cin)) << '\n'; } catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
}
