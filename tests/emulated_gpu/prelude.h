// Enough of CUDA to run our kernels on one CPU thread. Each CUDA thread is a coroutine. A warp runs alone
// until it meets a barrier, and warps swap their order on each launch, so a missing barrier shows.
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <functional>
#include <type_traits>
#include <ucontext.h>
#include <utility>
using std::exp2, std::expm1, std::fabs, std::fmax, std::fmin, std::tanh;

#define __global__
#define __device__
#define __noinline__
#define __shared__ static
#define __launch_bounds__(threads)

namespace {
struct Dim { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;
enum Standing { READY, AT_BARRIER, DONE };
struct Fiber { jmp_buf place; Standing state; int turn; double mail[2]; char stack[1 << 16]; } fibers[256];
jmp_buf scheduler;
std::function<void()> body;

__attribute__((noinline)) void leave(Standing state) {
    fibers[threadIdx.x].state = state;
    if (!_setjmp(fibers[threadIdx.x].place)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) void resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(fibers[thread].place, 1);
}

void live() {
    for (;;) leave(DONE), body();
}

__attribute__((noinline)) void create(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibers[thread].stack, 0, sizeof fibers[thread].stack};
    makecontext(&context, live, 0);
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) setcontext(&context);
}

// False if only some of the threads reach a barrier.
bool run_block(bool backwards) {
    for (Fiber& fiber : fibers) fiber.turn = 0;
    do {
        for (Fiber& fiber : fibers) fiber.state = READY;
        for (unsigned k = 0; k < 8; k++)
            for (unsigned first = 32 * (backwards ? 7 - k : k); fibers[first].state == READY;)
                for (unsigned lane = 0; lane < 32; lane++) resume(first + lane);
        for (Fiber& fiber : fibers)
            if (fiber.state != fibers[0].state) return false;
    } while (fibers[0].state != DONE);
    return true;
}

void __syncthreads() { leave(AT_BARRIER); }

template <class T> T __shfl_xor_sync(unsigned, T value, int lane) {
    const int turn = fibers[threadIdx.x].turn ^= 1;
    fibers[threadIdx.x].mail[turn] = value;
    leave(READY);
    return (T)fibers[threadIdx.x ^ lane].mail[turn];
}

void atomicAdd(double* total, double term) { *total += term; }

double __longlong_as_double(long long bits) {
    double value;
    memcpy(&value, &bits, 8);
    return value;
}

template <class A> int code_of() {
    using T = std::remove_pointer_t<A>;
    return 100 * std::is_pointer_v<A> + 10 * std::is_floating_point_v<T> + sizeof(T);
}

// 1 if the arguments are not of the kernel's types, 2 for a broken barrier.
template <class... A, size_t... I>
int launch(void (*kernel)(A...), Dim grid, void** values, int* codes, int count, std::index_sequence<I...>) {
    static int launches = 0;
    if (count != sizeof...(A) || ((codes[I] != code_of<A>()) || ...)) return 1;
    for (unsigned thread = 0; thread < 256 && !launches; thread++) create(thread);
    body = [&] { kernel(*(A*)values[I]...); };
    gridDim = grid, blockDim = {256, 1}, launches++;
    for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++)
            if (!run_block(launches % 2)) return 2;
    return 0;
}

template <class... A> int launch(void (*kernel)(A...), Dim grid, void** values, int* codes, int count) {
    return launch(kernel, grid, values, codes, count, std::index_sequence_for<A...>());
}
}
