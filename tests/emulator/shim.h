// Enough of CUDA to run the kernels on one CPU thread, with a fiber for each GPU thread.
//
// A fiber runs until it meets a barrier or a warp operation. Each warp runs as far as it can before the next starts,
// which is the schedule least kind to a missing barrier.
#undef _FORTIFY_SOURCE  // it refuses jumps between stacks
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__

constexpr int MAX_THREADS = 128, STACK_BYTES = 1 << 16, SHARED_BYTES = 48 << 10, POISON = 0x7f;
enum State { READY, AT_BARRIER, IN_WARP_OPERATION, FINISHED };
enum Outcome { SOUND, LANES_DIVERGED, SHARED_OVERRUN };

struct Dimension { unsigned x; };
static Dimension threadIdx, blockIdx, blockDim, gridDim;
unsigned block_counters[2 * SHARED_BYTES / sizeof(unsigned)];

static struct { jmp_buf resume; State state; unsigned long long offered; } fibers[MAX_THREADS];
static unsigned long long exchanged[MAX_THREADS];
static jmp_buf scheduler;
static void (*kernel)(void**);
static void** kernel_arguments;

static void pause_fiber(State state) {
    fibers[threadIdx.x].state = state;
    if (!_setjmp(fibers[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

static void fiber_main() {
    for (;;) {
        pause_fiber(FINISHED);
        kernel(kernel_arguments);
    }
}

static __attribute__((noinline)) void resume(unsigned thread, ucontext_t* fresh = nullptr) {
    threadIdx.x = thread;
    if (_setjmp(scheduler)) return;
    if (fresh) setcontext(fresh);
    _longjmp(fibers[thread].resume, 1);
}

static void start_fibers() {
    static char stacks[MAX_THREADS][STACK_BYTES];
    static ucontext_t context;
    for (unsigned thread = 0; thread < MAX_THREADS; ++thread) {
        getcontext(&context);
        context.uc_stack = {.ss_sp = stacks[thread], .ss_flags = 0, .ss_size = STACK_BYTES};
        makecontext(&context, fiber_main, 0);
        resume(thread, &context);
    }
}

// Runs a warp to its next barrier or its end. Every warp operation names all lanes, so all must arrive.
static bool run_warp(unsigned first, const int* lane_order) {
    for (;;) {
        int waiting = 0;
        for (int turn = 0; turn < 32; ++turn) {
            const unsigned thread = first + lane_order[turn];
            if (fibers[thread].state == READY) resume(thread);
            waiting += fibers[thread].state == IN_WARP_OPERATION;
        }
        if (waiting < 32) return !waiting;
        for (unsigned thread = first; thread < first + 32; ++thread) {
            exchanged[thread] = fibers[thread].offered;
            fibers[thread].state = READY;
        }
    }
}

extern "C" int run_grid(void (*function)(void**), void** arguments, int blocks, int threads, int shared_bytes,
                        const int* block_order, const int* warp_order, const int* lane_order) {
    static bool started = false;
    if (!started) start_fibers();
    started = false;  // a failed launch leaves fibers in the middle of a kernel
    kernel = function, kernel_arguments = arguments, gridDim.x = blocks, blockDim.x = threads;
    unsigned char* shared = reinterpret_cast<unsigned char*>(block_counters);
    for (int turn = 0; turn < blocks; ++turn) {
        blockIdx.x = block_order[turn];
        memset(shared, POISON, shared_bytes + 1024);
        for (int thread = 0; thread < threads; ++thread) fibers[thread].state = READY;
        for (int at_barrier = 1; at_barrier;) {
            for (int warp = 0; warp < threads / 32; ++warp) {
                if (!run_warp(32 * warp_order[warp], lane_order)) return LANES_DIVERGED;
            }
            at_barrier = 0;
            for (int thread = 0; thread < threads; ++thread) {
                if (fibers[thread].state == AT_BARRIER) fibers[thread].state = READY, ++at_barrier;
            }
            if (at_barrier && at_barrier < threads) return LANES_DIVERGED;
        }
        for (int at = shared_bytes; at < shared_bytes + 1024; ++at) {
            if (shared[at] != POISON) return SHARED_OVERRUN;
        }
    }
    started = true;
    return SOUND;
}

template <typename To, typename From>
static To same_bits(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

static const unsigned long long* exchange(unsigned long long value) {
    fibers[threadIdx.x].offered = value;
    pause_fiber(IN_WARP_OPERATION);
    return exchanged + threadIdx.x / 32 * 32;
}

static void __syncthreads() { pause_fiber(AT_BARRIER); }
static void __syncwarp() { exchange(0); }
static double __shfl_xor_sync(unsigned, double value, int flip) {
    return same_bits<double>(exchange(same_bits<unsigned long long>(value))[threadIdx.x % 32 ^ flip]);
}
static unsigned __ballot_sync(unsigned, bool vote) {
    const unsigned long long* votes = exchange(vote);
    unsigned mask = 0;
    for (int voter = 0; voter < 32; ++voter) mask |= unsigned(votes[voter]) << voter;
    return mask;
}

// mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32, from the PTX manual's "Matrix Fragments for mma.m16n8k32". A lane's
// group is lane / 4, and its place in that is lane % 4. Each gives its registers, and reads those of all the others.
static void mma_int8(int (&sums)[4], const int (&a)[4], int b0, int b1) {
    static struct { signed char a[16], b[8]; } given[2][MAX_THREADS];
    static unsigned turns[MAX_THREADS];
    const unsigned lane = threadIdx.x % 32, first = threadIdx.x - lane;
    auto* warp = given[turns[threadIdx.x]++ % 2] + first;  // a lane may be one operation ahead of another
    memcpy(warp[lane].a, a, 16), memcpy(warp[lane].b, &b0, 4), memcpy(warp[lane].b + 4, &b1, 4);
    exchange(0);
    for (int c = 0; c < 4; ++c) {
        const int row = lane / 4 + (c < 2 ? 0 : 8), column = lane % 4 * 2 + (c & 1);
        for (int k = 0; k < 32; ++k) {
            const int holder = k % 16 / 4;
            const int from_a = warp[row % 8 * 4 + holder].a[(k & 3) + (row < 8 ? 0 : 4) + (k < 16 ? 0 : 8)];
            const int from_b = warp[column * 4 + holder].b[(k & 3) + (k < 16 ? 0 : 4)];
            sums[c] = int(unsigned(sums[c]) + unsigned(from_a * from_b));
        }
    }
}

template <typename T> static T atomicAdd(T* address, T value) { return (*address += value) - value; }
template <typename T> static void atomicMax(T* address, T value) { *address = value > *address ? value : *address; }
static int __ffsll(unsigned long long mask) { return __builtin_ffsll(mask); }
template <typename T> static void atomicMin(T* address, T value) { *address = value < *address ? value : *address; }
static int __ffs(unsigned mask) { return __builtin_ffs(mask); }
static double __dadd_rn(double a, double b) { return a + b; }
static double __dmul_rn(double a, double b) { return a * b; }
static unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
static long long __double_as_longlong(double value) { return same_bits<long long>(value); }
static float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }

// The cvt instructions of common.cuh.
static double widen(float value) { return value; }
static double widen(unsigned short bits) { return same_bits<_Float16>(bits); }
