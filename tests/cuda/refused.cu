// Mistakes that must not compile. CMakeLists.txt has the message that each must give.
#include <poolx/cuda/cuda.hpp>

namespace px = poolx;

struct host_only_reducer {
    float merge(float a, float b) const { return a + b; }
};

struct host_only_type {
    int key;
    bool operator<(const host_only_type& other) const { return key < other.key; }
};

struct host_only_conversion {
    int count;
    explicit operator float() const { return static_cast<float>(count); }
};

struct owning_functor {
    std::vector<float> table;
    POOLX_HOST_DEVICE float operator()(float x) const { return x; }
};

float twice(float x) { return 2 * x; }

template <class T>
using on_device = px::cuda::tensor<T, px::plain<1>>;

#ifdef MIXED_SPACES
auto mistake(const on_device<float>& x, const px::tensor<float, px::plain<1>>& y) { return x + y; }
#elif defined(HOST_REDUCER)
auto mistake(const on_device<float>& x) { return px::eval(px::pool(x, {.size = 2}, host_only_reducer{})); }
#elif defined(HOST_OPERATOR)
auto mistake(const on_device<host_only_type>& x) { return px::eval(px::max_pool(x, {.size = 2})); }
#elif defined(HOST_CONVERSION)
auto mistake(const on_device<host_only_conversion>& x) { return px::eval(px::cast<float>(x)); }
#elif defined(LONG_DOUBLE)
void mistake(on_device<float>& x) { px::assign(x, px::cast<float>(px::cast<long double>(x))); }
#elif defined(HOST_FUNCTION)
auto mistake(const on_device<float>& x) { return px::eval(px::map(twice, x)); }
#elif defined(OWNING_FUNCTOR)
auto mistake(const on_device<float>& x) { return px::eval(px::map(owning_functor{}, x)); }
#endif
