#include "contest.hpp"
#include "element_types.hpp"

#include <cstring>
#include <new>
#include <random>

#include <sys/mman.h>

namespace bench {

buffer::buffer(index bytes) : size_(bytes) {
    constexpr std::size_t page = 4096;
    const std::size_t rounded = (static_cast<std::size_t>(bytes) / page + 1) * page;
    memory_.reset(std::aligned_alloc(page, rounded), std::free);
    if (!memory_) throw std::bad_alloc();
    // NumPy, which holds the Python peers' data, and px::tensor both ask for huge pages from this size on.
    if (bytes >= index{4} << 20) madvise(memory_.get(), rounded, MADV_HUGEPAGE);
    std::memset(memory_.get(), 0, rounded);
}

namespace {

buffer tensor_if(bool used, const row& r, index elements) { return buffer(used ? elements * r.element_size() : 0); }

bool has_dx(const row& r) { return r.op == "max_train" || r.op == "avg_grad"; }

void fill_randomly(const row& r, const buffer& tensor, unsigned seed) {
    std::minstd_rand random(seed);
    with_element_type(r, [&]<class T>(T /*tag*/) {
        for (index i = 0; i < tensor.size() / r.element_size(); ++i) {
            const auto bits = static_cast<unsigned>(random() >> 8);
            if constexpr (std::is_integral_v<T>) {
                tensor.data<T>()[i] = static_cast<T>(r.op == "mode" ? bits % 5 : bits);
            } else {
                tensor.data<T>()[i] = static_cast<T>(static_cast<float>(bits % 65536) / 32768 - 1);
            }
        }
    });
}

} // namespace

operands::operands(const row& r)
    : x(tensor_if(r.op != "avg_grad", r, r.input_size())), dx(tensor_if(has_dx(r), r, r.input_size())),
      v(tensor_if(r.op == "max_grad_grad", r, r.input_size())), y(tensor_if(r.op != "avg_grad", r, r.pooled_size())),
      dy(tensor_if(has_dx(r), r, r.pooled_size())), winners(r.op == "max_train" ? r.pooled_size() : 0),
      bias(tensor_if(r.op.starts_with("bias_") && r.op != "bias_grad", r, r.channels)) {
    unsigned seed = 0;
    for (const buffer* input : {&x, &v, &dy, &bias}) fill_randomly(r, *input, ++seed);
}

double element(const row& r, const buffer& tensor, index position) {
    double value = 0;
    with_element_type(r, [&]<class T>(T /*tag*/) { value = static_cast<double>(tensor.data<T>()[position]); });
    return value;
}

} // namespace bench
