#include "cuda/blas.h"

#include <dlfcn.h>

namespace mlip_cuda
{
namespace
{

// The numbers of cuBLAS's enumerations. A status of 0 is success.
enum { as_it_is = 0, transposed = 1 };
enum { default_math = 0, tf32_math = 3 };

template <typename Real>
using Gemm = int(void *handle, int op_a, int op_b, int m, int n, int k, const Real *alpha,
                 const Real *a, int lda, const Real *b, int ldb, const Real *beta, Real *c,
                 int ldc);

// First wherever the loader looks, as after `module load cuda`; then where it was at the build.
void *library()
{
    static void *const found = [] {
        const std::string name = "libcublas.so." + std::to_string(CUDART_VERSION / 1000);
        void *usual = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
        return usual ? usual : dlopen(MLIP_CUBLAS_PATH, RTLD_NOW | RTLD_LOCAL);
    }();
    return found;
}

template <typename Function>
Function *find(const char *name)
{
    void *function = dlsym(library(), name);
    if (!function)
        throw std::runtime_error(std::string("cuBLAS has no ") + name);
    return reinterpret_cast<Function *>(function);
}

struct Functions {
    int (*create)(void **) = find<int(void **)>("cublasCreate_v2");
    int (*destroy)(void *) = find<int(void *)>("cublasDestroy_v2");
    int (*set_stream)(void *, cudaStream_t) = find<int(void *, cudaStream_t)>("cublasSetStream_v2");
    int (*set_math)(void *, int) = find<int(void *, int)>("cublasSetMathMode");
    Gemm<float> *sgemm = find<Gemm<float>>("cublasSgemm_v2");
    Gemm<double> *dgemm = find<Gemm<double>>("cublasDgemm_v2");
};

const Functions &blas()
{
    static const Functions loaded;
    return loaded;
}

void check_blas(int status, const char *action)
{
    if (status != 0)
        throw std::runtime_error(std::string("cuBLAS cannot ") + action + ": status " +
                                 std::to_string(status));
}

// cuBLAS is column-major, where our C = A B reads C^T = B^T A^T: the operands change places.
template <typename Real>
int call(Gemm<Real> *routine, void *handle, const mlip_gemm &p)
{
    const Real scale = static_cast<Real>(p.scale), keep = p.adds ? 1 : 0;
    const auto size = [](int64_t n) { return static_cast<int>(n); }; // a tile is far below 2^31
    return routine(handle, as_it_is, p.transpose_a ? transposed : as_it_is, size(p.n), size(p.m),
                   size(p.k), &scale, static_cast<const Real *>(p.b), size(p.ldb),
                   static_cast<const Real *>(p.a), size(p.lda), &keep, static_cast<Real *>(p.c),
                   size(p.ldc));
}

} // namespace

bool Blas::can_be_loaded()
{
    return library() != nullptr;
}

Blas::Blas(bool allows_tf32)
{
    check_blas(blas().create(&handle), "start");
    const int status = blas().set_math(handle, allows_tf32 ? tf32_math : default_math);
    if (status != 0)
        blas().destroy(handle);
    check_blas(status, "be set up");
}

Blas::~Blas()
{
    blas().destroy(handle);
}

void Blas::gemm(cudaStream_t stream, const mlip_gemm &args, bool is_double)
{
    check_blas(blas().set_stream(handle, stream), "take a stream");
    check_blas(is_double ? call(blas().dgemm, handle, args) : call(blas().sgemm, handle, args),
               "multiply");
}

} // namespace mlip_cuda
