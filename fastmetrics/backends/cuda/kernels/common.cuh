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
__device__ inline double widen_float_bits(unsigned bits) {
    if (bits & 0x7f800000u) return double(__uint_as_float(bits));
    const double size = double(bits & 0x007fffffu) * 1.401298464324817e-45;  // 2^-149
    return bits >> 31 ? -size : size;
}
__device__ inline double widen(double value) { return value; }
__device__ inline double widen(float value) { return widen_float_bits(__float_as_uint(value)); }
__device__ inline double widen(BFloat16Bits bits) { return widen_float_bits(unsigned(HalfBits(bits)) << 16); }
__device__ inline double widen(HalfBits bits) {
    const unsigned exponent = bits >> 10 & 31u, fraction = bits & 1023u;
    const unsigned as_float = (exponent == 31 ? 255u : exponent + 112u) << 23 | fraction << 13;
    const double size = exponent ? double(__uint_as_float(as_float)) : fraction * 5.9604644775390625e-8;  // 2^-24
    return bits >> 15 ? -size : size;
}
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

template <typename T>
__device__ inline bool is_nan(T value) {
    const double wide = widen(value);
    return wide != wide;
}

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
    for (Int column = lane(); column < width; column += WARP) {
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
