// DLPack in and out, without copies. Needs <dlpack/dlpack.h>, 1.0 or later.
#pragma once

#include <poolx/interop/dlpack_types.hpp>
#include <poolx/interop/foreign_view.hpp>
#include <poolx/poolx.hpp>

#include <dlpack/dlpack.h>

namespace poolx {
namespace detail {

template <class T, class L, class Space>
tensor_view<T, L, Space> import_dlpack(const DLTensor& source) {
    constexpr const char* op = "from_dlpack";
    constexpr DLDataType wanted = detail::dlpack_type<std::remove_const_t<T>>();
    detail::check_dlpack_device<Space>(source.device.device_type);
    if (source.dtype.code != wanted.code || source.dtype.bits != wanted.bits || source.dtype.lanes != wanted.lanes) {
        detail::fail(op, "the array holds ", detail::dlpack_type_name(source.dtype), " but the view is of ",
                     detail::dlpack_type_name(wanted));
    }
    detail::check_rank<L>(op, source.ndim);
    if (source.shape == nullptr) detail::fail(op, "the array has no shape");

    void* first = source.data == nullptr ? nullptr : static_cast<char*>(source.data) + source.byte_offset;
    if (reinterpret_cast<std::uintptr_t>(first) % alignof(T) != 0)
        detail::fail(op, "the elements are not aligned to ", alignof(T), " bytes");
    const auto extents = detail::shape_from<L::rank>([&](std::size_t axis) { return source.shape[axis]; });
    if (source.strides == nullptr) return {static_cast<T*>(first), extents};
    return {static_cast<T*>(first), extents,
            detail::shape_from<L::rank>([&](std::size_t axis) { return source.strides[axis]; })};
}

template <class T, class L, class Space>
tensor_view<T, L, Space> import_dlpack(const DLManagedTensorVersioned& source) {
    if (source.version.major != DLPACK_MAJOR_VERSION) {
        detail::fail("from_dlpack", "the array is of DLPack version ", source.version.major, " but this is version ",
                     DLPACK_MAJOR_VERSION);
    }
    if (!std::is_const_v<T> && (source.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0)
        detail::fail("from_dlpack", "the array is read-only; ask for a view of const elements");
    return detail::import_dlpack<T, L, Space>(source.dl_tensor);
}

template <class T, class L, class Space>
tensor_view<T, L, Space> import_dlpack(const DLManagedTensor& source) {
    return detail::import_dlpack<T, L, Space>(source.dl_tensor);
}

template <class Source>
concept dlpack_tensor = std::same_as<Source, DLTensor> || std::same_as<Source, DLManagedTensor> ||
                        std::same_as<Source, DLManagedTensorVersioned>;

/// All that an exported array points to. `Holder` is a tensor or a view.
template <class Managed, class Holder>
class dlpack_export {
public:
    dlpack_export(Holder holder, int device_id) : holder_(std::move(holder)), shape_(holder_.shape()) {
        if constexpr (owning<Holder>) {
            strides_ = holder_.view().strides();
        } else {
            strides_ = holder_.strides();
        }
        managed_.manager_ctx = this;
        managed_.deleter = [](Managed* self) { delete static_cast<dlpack_export*>(self->manager_ctx); };
        if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
            managed_.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
            if (std::is_const_v<std::remove_pointer_t<decltype(holder_.data())>>)
                managed_.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
        }

        DLTensor& target = managed_.dl_tensor;
        target.data = const_cast<value_of<Holder>*>(holder_.data());
        target.device = std::same_as<space_of<Holder>, host_space> ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, device_id};
        target.ndim = rank_of<Holder>;
        target.dtype = detail::dlpack_type<value_of<Holder>>();
        target.shape = &shape_[0];
        target.strides = &strides_[0];
    }
    dlpack_export(const dlpack_export&) = delete;
    dlpack_export& operator=(const dlpack_export&) = delete;

    Managed* managed() { return &managed_; }

private:
    Holder holder_;
    shape_of<Holder> shape_;
    shape_of<Holder> strides_;
    Managed managed_{};
};

template <class Managed = DLManagedTensorVersioned, class X>
Managed* export_dlpack(X&& x, int device) {
    using plain_type = std::remove_cvref_t<X>;
    static_assert(!is_expression<plain_type>, "poolx: to_dlpack needs a tensor or a view; call eval first");
    if constexpr (owning<X> && std::is_lvalue_reference_v<X>) {
        return detail::export_dlpack<Managed>(x.view(), device);
    } else {
        return (new dlpack_export<Managed, plain_type>(std::forward<X>(x), device))->managed();
    }
}

} // namespace detail

/// Borrows a DLTensor, a DLManagedTensor or a DLManagedTensorVersioned that the CPU can read, after checking its
/// device, type and rank. `T` may be const. The caller still owns the source, and calls its deleter.
template <class T, class L, detail::dlpack_tensor Source>
tensor_view<T, L> from_dlpack(const Source& source) {
    return detail::import_dlpack<T, L, detail::host_space>(source);
}

namespace cuda {

/// The same for CUDA memory.
template <class T, class L, poolx::detail::dlpack_tensor Source>
tensor_view<T, L, poolx::detail::device_space> from_dlpack(const Source& source) {
    return poolx::detail::import_dlpack<T, L, poolx::detail::device_space>(source);
}

} // namespace cuda

/// Takes over a temporary or moved tensor; borrows a named tensor or a view. Whoever receives the
/// result calls its deleter, once.
template <detail::operand X>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(X&& x) {
    static_assert(std::same_as<detail::space_of<X>, detail::host_space>,
                  "poolx: to_dlpack needs the number of the GPU that holds x");
    return detail::export_dlpack(std::forward<X>(x), 0);
}

/// The same for memory on the GPU with that number.
template <detail::operand X>
    requires std::same_as<detail::space_of<X>, detail::device_space>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(X&& x, int cuda_device) {
    return detail::export_dlpack(std::forward<X>(x), cuda_device);
}

/// As `to_dlpack`, in the struct from before DLPack 1.0, which TensorFlow takes. It cannot say that it is read-only.
template <detail::operand X>
[[nodiscard]] DLManagedTensor* to_legacy_dlpack(X&& x) {
    static_assert(std::same_as<detail::space_of<X>, detail::host_space>,
                  "poolx: to_legacy_dlpack needs the number of the GPU that holds x");
    return detail::export_dlpack<DLManagedTensor>(std::forward<X>(x), 0);
}

template <detail::operand X>
    requires std::same_as<detail::space_of<X>, detail::device_space>
[[nodiscard]] DLManagedTensor* to_legacy_dlpack(X&& x, int cuda_device) {
    return detail::export_dlpack<DLManagedTensor>(std::forward<X>(x), cuda_device);
}

} // namespace poolx
