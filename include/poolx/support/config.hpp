// What the compiler and its flags offer.
#pragma once

#include <poolx/version.hpp>

#if !defined(__GNUC__) || !defined(__SIZEOF_INT128__) || (!defined(__clang__) && __GNUC__ < 11)
#error "poolx needs g++ 11 or later, clang (19 is tested), or nvcc with one of them, on a 64-bit target"
#endif

/// Follows a member function whose result must not outlive the object.
#ifdef __clang__
#define POOLX_DETAIL_BORROWS [[clang::lifetimebound]]
#else
#define POOLX_DETAIL_BORROWS
#endif

#ifdef __CUDACC__
/// Marks a function, such as a functor's call operator, as usable on the GPU too.
#define POOLX_HOST_DEVICE __host__ __device__
// Precedes a template that host-only element types and functors may instantiate.
#define POOLX_DETAIL_ANY_SPACE _Pragma("nv_exec_check_disable")
#else
#define POOLX_HOST_DEVICE
#define POOLX_DETAIL_ANY_SPACE
#endif

// For the steps of a kernel; the second follows a lambda's parameters. Without optimisation they only slow the
// compiler.
#ifdef __OPTIMIZE__
#define POOLX_DETAIL_INLINE [[gnu::always_inline]] inline
#define POOLX_DETAIL_INLINED __attribute__((always_inline))
#else
#define POOLX_DETAIL_INLINE inline
#define POOLX_DETAIL_INLINED
#endif

/// Precedes a loop over vectors that must stay in registers.
#ifdef __CUDACC__
#define POOLX_DETAIL_UNROLL
#define POOLX_DETAIL_ROLLED
#else
#define POOLX_DETAIL_UNROLL _Pragma("GCC unroll 16")
// For a short loop that is to become vectors. GCC would unroll it first, and then fail to.
#ifdef __clang__
#define POOLX_DETAIL_ROLLED
#else
#define POOLX_DETAIL_ROLLED _Pragma("GCC unroll 4")
#endif
#endif

// For code that only prepares work. At -O3 GCC would unroll it over every axis, which triples the time to compile.
// Little is inlined into such a function or its lambdas, so no loop over elements belongs there.
#if defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__CUDA_ARCH__)
#define POOLX_DETAIL_BOOKKEEPING [[gnu::noinline, gnu::optimize("O1")]]
#else
#define POOLX_DETAIL_BOOKKEEPING
#endif

// xsimd does not compile under nvcc.
#if defined(__CUDACC__) || defined(POOLX_NO_SIMD)
#define POOLX_DETAIL_ISA scalar
#else
#define POOLX_DETAIL_LANES
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define POOLX_DETAIL_ISA avx512
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define POOLX_DETAIL_ISA avx2_fma
#elif defined(__AVX2__)
#define POOLX_DETAIL_ISA avx2
#elif defined(__AVX__)
#define POOLX_DETAIL_ISA avx
#elif defined(__SSE4_1__)
#define POOLX_DETAIL_ISA sse4
#elif defined(__SSE2__)
#define POOLX_DETAIL_ISA sse2
#elif defined(__aarch64__)
#define POOLX_DETAIL_ISA neon
#else
#undef POOLX_DETAIL_LANES
#define POOLX_DETAIL_ISA scalar
#endif
#endif

// Which byte shuffles the copies use.
#ifdef __AVX512VBMI__
#define POOLX_DETAIL_SHUFFLES _vbmi
#elif defined(__SSSE3__)
#define POOLX_DETAIL_SHUFFLES _ssse3
#else
#define POOLX_DETAIL_SHUFFLES _base
#endif

#ifdef _OPENMP
#define POOLX_DETAIL_THREADS _openmp
#else
#define POOLX_DETAIL_THREADS _serial
#endif

#ifdef __cpp_exceptions
#define POOLX_DETAIL_FAILURE _throws
#else
#define POOLX_DETAIL_FAILURE _aborts
#endif

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#define POOLX_DETAIL_FAST_MATH
#define POOLX_DETAIL_MATH _fast
#else
#define POOLX_DETAIL_MATH _ieee
#endif

#define POOLX_DETAIL_PASTE(a, b, c, d, e, f) a##b##c##d##e##f
#define POOLX_DETAIL_JOIN(a, b, c, d, e, f) POOLX_DETAIL_PASTE(a, b, c, d, e, f)
#define POOLX_DETAIL_QUOTE(a) #a
#define POOLX_DETAIL_STRING(a) POOLX_DETAIL_QUOTE(a)

// The inline namespace of all code that depends on the flags. The linker keeps one body for each
// name, so files that are built differently must not share names.
#define POOLX_DETAIL_BUILD                                                                                             \
    POOLX_DETAIL_JOIN(POOLX_DETAIL_ISA, POOLX_DETAIL_SHUFFLES, POOLX_DETAIL_THREADS, POOLX_DETAIL_FAILURE,             \
                      POOLX_DETAIL_MATH, POOLX_DETAIL_LINKAGE)

// The engine's namespace, and what marks its entry points. The compiled target defines POOLX_COMPILED for its users.
#ifdef POOLX_COMPILED
#define POOLX_DETAIL_LINKAGE _linked
#define POOLX_DETAIL_ENGINE                                                                                            \
    POOLX_DETAIL_JOIN(compiled_, POOLX_VERSION_MAJOR, _, POOLX_VERSION_MINOR, _, POOLX_VERSION_PATCH)
#define POOLX_DETAIL_ENTRY [[gnu::visibility("default")]]
#else
#define POOLX_DETAIL_LINKAGE _alone
#define POOLX_DETAIL_ENGINE POOLX_DETAIL_BUILD
#define POOLX_DETAIL_ENTRY inline
#endif
