// Each case must fail to compile, and its first error must hold the text after its name.
// With no case defined, the file compiles.
#include <poolx/poolx.hpp>

#include <complex>
#include <string_view>
#include <vector>

namespace px = poolx;

struct no_operators {};

struct no_rule {
    float operator()(float x) const { return x; }
};

struct changing_lift {
    float lift(float x) { return x; }
    float merge(float a, float b) const { return a + b; }
};

struct finish_without_count {
    float merge(float a, float b) const { return a + b; }
    float finish(auto sum) const { return sum; }
};

struct arguments {
    px::tensor<float, px::nhwc> x;
    px::tensor<float, px::nchw> first;
    px::tensor<float, px::nwc> signal;
    px::tensor<float, px::plain<2>> image;
    px::tensor<double, px::nhwc> doubles;
    px::tensor<int, px::nhwc> integers;
    px::tensor<bool, px::nhwc> mask;
    px::tensor<std::complex<float>, px::nhwc> complex;
    px::tensor<no_operators, px::nhwc> opaque;
    px::tensor_view<float, px::nhwc, px::detail::device_space> on_device;
    std::vector<float> bias;
    std::string_view text;
    px::window<2> w;
};

void misuse(arguments& a) {
    [[maybe_unused]] const auto v = px::variable<0>(a.x);
#if defined(CASE_MIXED_LAYOUTS) // the layouts differ; convert one with to_layout
    a.x + a.first;
#elif defined(CASE_MIXED_RANKS) // the ranks differ
    px::assign(a.signal, a.x);
#elif defined(CASE_MIXED_TYPES) // the value types differ, and nothing is promoted; convert one with cast
    a.x* a.doubles;
#elif defined(CASE_DESTINATION_OF_ANOTHER_TYPE)     // convert one with cast
    px::assign(a.doubles, px::max_pool(a.x, a.w));
#elif defined(CASE_BIAS_OF_ANOTHER_TYPE)            // convert one with cast
    px::bias_add(a.doubles, a.bias);
#elif defined(CASE_FLOATING_SCALAR_WITH_INTEGERS)   // a floating scalar with an integer tensor
    a.integers * 0.5;
#elif defined(CASE_MIXED_SPACES)                    // the operands are in different memory spaces
    a.x + a.on_device;
#elif defined(CASE_DESTINATION_IN_ANOTHER_SPACE)    // are in different memory spaces
    px::assign(a.on_device, a.x);
#elif defined(CASE_CONST_TENSOR_AS_DESTINATION)     // the destination is const
    px::assign(std::as_const(a.x), a.x);
#elif defined(CASE_CONST_ELEMENTS_AS_DESTINATION)   // the destination is const
    px::assign(std::as_const(a.x).view(), a.x);
#elif defined(CASE_VIEW_OF_A_TEMPORARY)             // deleted
    px::eval(a.x).view();
#elif defined(CASE_TEMPORARY_VECTOR)                // a temporary vector cannot be the operand of a lazy op
    px::bias_add(a.x, std::vector<float>(3));
#elif defined(CASE_LIST_OF_THE_WRONG_LENGTH)        // give one value, or one for each spatial axis
    px::max_pool(a.x, {.size = {2, 2, 2}});
#elif defined(CASE_WINDOW_OF_ANOTHER_RANK)          // the window must be a size, or a window<S>
    px::max_pool(a.signal, a.w);
#elif defined(CASE_TOO_FEW_INDICES)                 // give one index for each axis
    a.x(0, 0);
#elif defined(CASE_BIAS_WITHOUT_CHANNELS)           // bias_add needs a layout with a channel axis
    px::bias_add(a.image, a.bias);
#elif defined(CASE_BLOCKS_WITHOUT_CHANNELS)         // space_to_depth needs a layout with a channel axis
    px::space_to_depth(a.image, 2);
#elif defined(CASE_LAYOUT_OF_ANOTHER_RANK)          // to_layout converts between channel layouts of the same rank
    px::to_layout<px::ncw>(a.x);
#elif defined(CASE_MAX_WITHOUT_ORDER)               // need operator< on the value type
    px::eval(px::max_pool(a.complex, a.w));
#elif defined(CASE_MEAN_WITHOUT_PLUS)               // a mean needs operator+ on the value type
    px::eval(px::avg_pool(a.opaque, a.w));
#elif defined(CASE_SUM_OF_BOOL)                     // which must not be bool
    px::sum_pool(a.mask, a.w);
#elif defined(CASE_SIGNED_WINNERS)                  // winners must have an unsigned integer type
    px::max_pool_with_winners(a.x, a.integers, a.x, a.w);
#elif defined(CASE_FUNCTOR_WITHOUT_A_RULE)          // has no gradient rule
    px::grad(px::map(no_rule{}, v), v, a.x);
#elif defined(CASE_MODE_HAS_NO_RULE)                // mode_pool has no gradient rule
    px::grad(px::mode_pool(v, a.w), v, a.x);
#elif defined(CASE_GRAD_BY_A_TENSOR)                // must come from variable
    px::grad(v, a.x, a.x);
#elif defined(CASE_ONE_NAME_FOR_TWO_TYPES)          // one variable number names two tensors
    px::grad(px::bias_add(v, px::variable<0>(px::bias_add_grad(a.x))), v, a.x);
#elif defined(CASE_LIFT_THAT_IS_NOT_CONST)          // lift(x) must be const
    px::pool(a.x, a.w, changing_lift{});
#elif defined(CASE_FINISH_WITHOUT_A_COUNT)          // finish must be const and take a const state and a count
    px::pool(a.x, a.w, finish_without_count{});
#elif defined(CASE_BIAS_IN_ANOTHER_CONTAINER)       // a bias must be an operand, a std::span
    px::bias_add(a.x, a.text);
#elif defined(CASE_BIAS_OF_BOOL)                    // which must not be bool
    px::bias_add(a.mask, px::view<px::plain<1>>(a.mask.data(), {1}));
#elif defined(CASE_VIEW_OF_ANOTHER_RANK)            // give one extent for each axis
    px::view<px::nhwc>(a.x.data(), {8, 8, 3});
#elif defined(CASE_TENSOR_OF_ANOTHER_RANK)          // give one extent for each axis
    px::tensor<float, px::nhwc>({8, 8, 3});
#elif defined(CASE_VECTOR_AS_DESTINATION)           // a destination must be a tensor or a view
    px::assign(a.bias, a.x);
#elif defined(CASE_EXPRESSION_ASSIGNED_WITH_EQUALS) // write assign(y, e)
    a.x = px::max_pool(a.x, a.w);
#elif defined(CASE_COMPARED_WITH_EQUALS)            // write equal(a, b)
    (void)(a.x == px::relu(a.x));
#elif defined(CASE_LAZY_CALL_DISCARDED)             // nodiscard
    px::relu(a.x);
#elif defined(CASE_NUMBER_AS_PADDING)               // write .padding = pad(1)
    px::max_pool(a.x, {.size = 3, .padding = 1});
#elif defined(CASE_SCALAR_CONDITION)                // where's condition must be an expression
    px::where(true, a.x, 0);
#elif defined(CASE_FUNCTION_OF_INTEGERS)            // needs a floating-point value type
    px::exp(a.integers);
#elif defined(CASE_FOOTPRINT_OF_A_VARIANCE)         // takes no footprint
    px::var_pool(a.x, px::footprint<2>::ball(1));
#elif defined(CASE_GRAD_WITHOUT_DY)                 // grad needs dy too
    px::grad(px::relu(v), v);
#elif defined(CASE_STRIDE_AFTER_THE_SIZE)           // {.size = 3, .stride = 2}
    px::max_pool(a.x, 3, 2);
#elif defined(CASE_NUMBER_AS_A_BORDERS_WIDTH)       // pad(1)
    px::extend(a.x, 1, px::border::edge);
#elif defined(CASE_CONCATENATION_OF_MIXED_TYPES)    // convert one with cast
    px::concat_channels(a.x, a.doubles);
#elif defined(CASE_CONCATENATION_WITHOUT_CHANNELS)  // needs a layout with a channel axis
    px::concat_channels(a.image, a.image);
#elif defined(CASE_TENSOR_FROM_AN_EXPRESSION)       // write y = eval(e)
    [[maybe_unused]] const px::tensor<float, px::nhwc> y = px::relu(a.x);
#endif
}
