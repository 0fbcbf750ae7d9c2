// This and pairs.cuh are put before every kernel file. NVRTC has no standard headers, so nothing is included.
//
// The names of template parameters say which types they take; signatures.py lists them.

typedef long long Int;
typedef unsigned long long Count;
typedef unsigned short HalfBits;
typedef short BFloat16Bits;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr Int LARGEST_INT = 0x7fffffffffffffffLL;

extern __shared__ unsigned block_counters[];

__device__ inline int lane() { return threadIdx.x % WARP; }
__device__ inline Int thread_number() { return Int(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Int thread_count() { return Int(gridDim.x) * blockDim.x; }
__device__ inline Int warp_number() { return thread_number() / WARP; }
__device__ inline Int lesser(Int a, Int b) { return a < b ? a : b; }

// Exact widening. CuPy compiles with flush-to-zero, under which a cast would turn a subnormal float into 0.
#ifdef __CUDACC_RTC__
__device__ inline double widen(float value) {
    double wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
    return wide;
}
__device__ inline double widen(HalfBits bits) {
    double wide;
    asm("cvt.f64.f16 %0, %1;" : "=d"(wide) : "h"(bits));
    return wide;
}
#endif
__device__ inline double widen(double value) { return value; }
__device__ inline double widen(BFloat16Bits bits) { return widen(__uint_as_float(unsigned(HalfBits(bits)) << 16)); }
__device__ inline double widen(Int value) { return double(value); }
__device__ inline double widen(Count value) { return double(value); }

// An integer that orders as the value does, with -0.0 equal to 0.0. Inverting its bits reverses the order.
template <typename T>
__device__ inline Int order_key(T value) {
    const Int bits = __double_as_longlong(widen(value));
    return bits < 0 ? -(bits & LARGEST_INT) : bits;
}
__device__ inline Int order_key(Int value) { return value; }
__device__ inline Int order_key(Count value) { return Int(value ^ 0x8000000000000000ULL); }

// Likewise, but only among values of one type. It has 32 bits where those are enough.
template <typename T>
__device__ inline Int own_key(T value) { return order_key(value); }
__device__ inline int key_of_bits(int bits) { return bits < 0 ? -(bits & 0x7fffffff) : bits; }
__device__ inline int own_key(float value) { return key_of_bits(int(__float_as_uint(value))); }
__device__ inline int own_key(HalfBits bits) { return key_of_bits(int(unsigned(bits) << 16)); }
__device__ inline int own_key(BFloat16Bits bits) { return own_key(HalfBits(bits)); }

template <typename T>
__device__ inline bool is_nan(T value) { return value != value; }
__device__ inline bool is_nan(HalfBits bits) { return (bits & 0x7fff) > 0x7c00; }
__device__ inline bool is_nan(BFloat16Bits bits) { return (bits & 0x7fff) > 0x7f80; }

// The first index in first..stop where `holds` is false, given that it is true up to some point and false after.
template <typename Predicate>
__device__ inline Int first_failing(Int first, Int stop, Predicate holds) {
    while (first < stop) {
        const Int middle = first + (stop - first) / 2;
        if (holds(middle)) first = middle + 1;
        else stop = middle;
    }
    return first;
}

__device__ inline bool is_listed(const Int* rising, Int first, Int stop, Int item) {
    const Int place = first_failing(first, stop, [=](Int at) { return rising[at] < item; });
    return place < stop && rising[place] == item;
}

// A whole warp's dot product, or squared distance, in every lane. Column c goes to lane c mod 32 and the lanes are
// halved, with no fused operation: the CPU backend's order, so both give the same bits.
template <typename A, typename B>
__device__ inline double true_sum(const A* a, const B* b, Int width, bool distance) {
    double sum = 0;
#pragma unroll 4
    for (int column = lane(); column < int(width); column += WARP) {
        const double x = widen(a[column]), y = widen(b[column]);
        sum = __dadd_rn(sum, distance ? __dmul_rn(x - y, x - y) : __dmul_rn(x, y));
    }
    for (int half = WARP / 2; half; half /= 2) sum = __dadd_rn(sum, __shfl_xor_sync(ALL_LANES, sum, half));
    return sum;
}

// A warp's sum, in every lane.
__device__ inline double warp_sum(double value) {
    for (int half = WARP / 2; half; half /= 2) value += __shfl_xor_sync(ALL_LANES, value, half);
    return value;
}

// A whole block sorts `count` entries by a bitonic network. Every exchange puts the earlier entry at the lower place,
// so places past the end act as entries that come last, and any count will do.
template <typename Precedes, typename Swap>
__device__ inline void sort_in_block(Int count, Precedes precedes, Swap swap) {
    for (Int size = 2; size < 2 * count; size *= 2) {
        for (Int gap = size / 2; gap; gap /= 2) {
            for (Int pair = threadIdx.x;; pair += blockDim.x) {
                const Int low = 2 * pair - (pair & (gap - 1));
                const Int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
                if (low >= count) break;
                if (high < count && precedes(high, low)) swap(low, high);
            }
            __syncthreads();
        }
    }
}

template <typename T>
__device__ inline void swap_entries(T* values, Int a, Int b) {
    const T held = values[a];
    values[a] = values[b];
    values[b] = held;
}

// Reads of a row that each lane has in flight, which is what fills the memory bus.
constexpr int READS = 4;
