#include <poolx/dlpack.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>

#include <complex>
#include <memory>

namespace px = poolx;

namespace {

using image = px::plain<2>;

struct foreign_array {
    float elements[12]{};
    std::int64_t shape[2]{2, 3};
    std::int64_t strides[2]{-1, 4};
    DLTensor tensor{elements, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 2 * sizeof(float)};

    auto view() const { return px::from_dlpack<float, image>(tensor); }
};

struct call_deleter {
    void operator()(DLManagedTensorVersioned* managed) const { managed->deleter(managed); }
};
using exported = std::unique_ptr<DLManagedTensorVersioned, call_deleter>;

template <class T>
std::array<int, 3> type_of() {
    const DLDataType type = exported(px::to_dlpack(px::tensor<T, image>({1, 1})))->dl_tensor.dtype;
    return {type.code, type.bits, type.lanes};
}

} // namespace

TEST_CASE_METHOD(foreign_array, "from_dlpack follows the offset and the strides") {
    CHECK(view().shape() == px::shape<2>{2, 3});
    CHECK(&view()(0, 0) == &elements[2]);
    CHECK(&view()(1, 2) == &elements[9]);
    tensor.strides = nullptr;
    CHECK(&view()(1, 2) == &elements[7]);
}

TEST_CASE_METHOD(foreign_array, "from_dlpack takes an empty array without data") {
    tensor.data = nullptr;
    CHECK_THROWS_AS(view(), px::error);
    shape[0] = 0;
    CHECK(view().size() == 0);
}

TEST_CASE_METHOD(foreign_array, "from_dlpack names what is wrong") {
    std::string cause;
    SECTION("kind") {
        tensor.dtype.code = kDLInt;
        cause = "the array holds int32 but the view is of float32";
    }
    SECTION("width") {
        tensor.dtype.bits = 64;
        cause = "the array holds float64 but the view is of float32";
    }
    SECTION("lanes") {
        tensor.dtype.lanes = 4;
        cause = "the array holds float32 x 4 but the view is of float32";
    }
    SECTION("rank") {
        tensor.ndim = 1;
        cause = "the array has rank 1 but the layout has rank 2";
    }
    SECTION("device") {
        tensor.device.device_type = kDLCUDA;
        cause = "the array is on a CUDA device but the view is for the CPU";
    }
    SECTION("shape") {
        tensor.shape = nullptr;
        cause = "the array has no shape";
    }
    SECTION("alignment") {
        tensor.byte_offset = 2;
        cause = "the elements are not aligned to 4 bytes";
    }
    CHECK_THROWS_WITH(view(), "from_dlpack: " + cause);
}

TEST_CASE_METHOD(foreign_array, "from_dlpack checks the version and the read-only flag") {
    DLManagedTensorVersioned managed{{1, 0}, nullptr, nullptr, DLPACK_FLAG_BITMASK_READ_ONLY, tensor};
    CHECK(px::from_dlpack<const float, image>(managed).data() == &elements[2]);
    CHECK_THROWS_WITH((px::from_dlpack<float, image>(managed)),
                      "from_dlpack: the array is read-only; ask for a view of const elements");
    managed.version.major = 2;
    CHECK_THROWS_WITH((px::from_dlpack<const float, image>(managed)),
                      "from_dlpack: the array is of DLPack version 2 but this is version 1");
}

TEST_CASE_METHOD(foreign_array, "CUDA memory stays CUDA memory through DLPack") {
    CHECK_THROWS_WITH((px::cuda::from_dlpack<float, image>(tensor)),
                      "from_dlpack: the array is on the CPU but the view is for a CUDA device");
    tensor.device = {kDLCUDA, 3};
    const exported again(px::to_dlpack(px::cuda::from_dlpack<float, image>(tensor), 3));
    CHECK(again->dl_tensor.data == &elements[2]);
    CHECK(again->dl_tensor.device.device_type == kDLCUDA);
    CHECK(again->dl_tensor.device.device_id == 3);
}

TEST_CASE("to_dlpack takes over a moved tensor") {
    exported managed;
    const float* address = nullptr;
    {
        px::tensor<float, image> x({2, 3});
        x(1, 2) = 5;
        address = x.data();
        managed.reset(px::to_dlpack(std::move(x)));
    }
    const DLTensor& t = managed->dl_tensor;
    CHECK(t.data == address);
    CHECK(static_cast<float*>(t.data)[5] == 5);
    CHECK(t.device.device_type == kDLCPU);
    REQUIRE(t.ndim == 2);
    CHECK(std::array{t.shape[0], t.shape[1], t.strides[0], t.strides[1]} == std::array<std::int64_t, 4>{2, 3, 3, 1});
    CHECK(managed->version.major == 1);
    CHECK(managed->flags == 0);
}

TEST_CASE("to_dlpack borrows named tensors and views, and marks const ones") {
    px::tensor<float, image> x({2, 3});
    CHECK(exported(px::to_dlpack(x))->dl_tensor.data == x.data());
    CHECK(exported(px::to_dlpack(x))->flags == 0);
    CHECK(exported(px::to_dlpack(std::as_const(x)))->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    CHECK(x.size() == 6);

    const exported flipped(px::to_dlpack(px::view<image>(&x(1, 0), {2, 3}, {-3, 1})));
    CHECK(flipped->dl_tensor.data == &x(1, 0));
    CHECK(flipped->dl_tensor.strides[0] == -3);
}

TEST_CASE("each element type has its DLPack code") {
    CHECK(type_of<std::int8_t>() == std::array{0, 8, 1});
    CHECK(type_of<std::uint64_t>() == std::array{1, 64, 1});
    CHECK(type_of<px::half>() == std::array{2, 16, 1});
    CHECK(type_of<double>() == std::array{2, 64, 1});
    CHECK(type_of<px::bfloat16>() == std::array{4, 16, 1});
    CHECK(type_of<std::complex<double>>() == std::array{5, 128, 1});
    CHECK(type_of<bool>() == std::array{6, 8, 1});
}

TEST_CASE("the struct from before DLPack 1.0 goes out and comes in") {
    px::tensor<float, px::plain<2>> x({2, 3});
    x(1, 2) = 7;
    DLManagedTensor* exported = px::to_legacy_dlpack(std::move(x));
    CHECK(px::from_dlpack<const float, px::plain<2>>(*exported)(1, 2) == 7);
    exported->deleter(exported);
}
