// The int8 screens, on the tensor cores of sm_80 and later. Integer sums are exact, so their bounds are proofs.
//
// Codes lie as mma.m16n8k32 wants them in registers, so a warp loads 16 rows x 32 columns with one coalesced read:
// an array is 16-row bands x steps of 32 columns x slices x lanes x 4 words. Lane 4 g + t has the rows g and g + 8 of
// the band, and of each the columns 4 t to 4 t + 3 and the same 16 columns on. Among its four words, the row changes
// first for queries, and the columns for items.

constexpr int BAND = 16, STEP = 32, PANEL = 32, GROUP = 256, PEAK_CODE = 127, LOW_CODES = 254, NEVER = 1 << 30;
constexpr double LEAST_PEAK = 1e-15;  // the product of two steps is then a normal float

// What decodes and bounds a query, or a GROUP of items: the largest of each among its rows.
enum CodeTerm { PEAK, LENGTH, MISS, LOW_LENGTH, CODE_TERMS };

struct alignas(16) Fragment { int words[4]; };

#ifdef __CUDACC_RTC__
__device__ inline void mma_int8(int (&sums)[4], const int (&a)[4], int b0, int b1) {
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif

// A band of queries times a band of items, as two halves of eight items.
struct Products {
    int sums[2][4];

    __device__ void add(const Fragment& queries, const Fragment& items) {
        mma_int8(sums[0], queries.words, items.words[0], items.words[1]);
        mma_int8(sums[1], queries.words, items.words[2], items.words[3]);
    }

    // Where in the bands this lane's sums[half][entry] belongs.
    __device__ static int row(int entry) { return lane() / 4 + entry / 2 * 8; }
    __device__ static int item(int half, int entry) { return 8 * half + lane() % 4 * 2 + entry % 2; }
};

// This lane's part of the bands from some row on. Offsets among a few bands fit 32 bits, which keeps the loops short.
template <int SLICES>
struct Bands {
    const Fragment* first;
    int steps;

    __device__ Bands(const int* codes, Int row, Int steps)
        : first(reinterpret_cast<const Fragment*>(codes) + row / BAND * steps * SLICES * WARP + lane()), steps(int(steps)) {}

    __device__ Fragment at(int band, int step, int slice = 0) const {
        return (first + band * steps * SLICES * WARP)[(step * SLICES + slice) * WARP];
    }
};

__device__ inline double step_of(const double* terms) { return fmax(terms[PEAK], LEAST_PEAK) / PEAK_CODE; }

// bounds.of_codes.
__device__ inline double slack_of(const double* query, const double* group) {
    return query[LENGTH] * group[MISS] + query[MISS] * (group[LENGTH] + group[MISS]);
}

// Doubles that are not negative order as their bits do.
__device__ inline void raise_term(double* term, double value) {
    atomicMax(reinterpret_cast<Count*>(term), Count(__double_as_longlong(value)));
}

// A warp takes one moved row, whose columns from `width` on each hold its extra. `terms` starts as zeros, with a row for
// each query or GROUP of items, as `group_rows` says.
// A first launch, with no slices, finds their peaks; the second writes the codes and the rest.
// A second slice holds what the first has missed. Lengths are padded as bounds.padded_length and padded_miss do.
template <typename Real>
__global__ void encode_rows(const Real* rows, const double* factors, const double* centre, const double* weights,
                            const double* scales, Int scale_step, Int width, Int first, Int stride, Int total,
                            Int is_whole, Int count, const double* extras, double extra_scale, Int steps, Int slices,
                            Int group_rows, double rounding, double* terms, int* codes) {
    const Int position = warp_number();
    if (position >= count) return;
    const Tile tile{first, stride, total, is_whole};
    const Moved<Real> moved(rows, factors, centre, weights, scales, scale_step, width, tile, position);
    const double extra = extra_scale ? extras[tile.number(position)] * extra_scale : 0;
    double* own = terms + position / group_rows * CODE_TERMS;
    if (!slices) {
        double peak = fabs(extra);
        for (Int column = lane(); column < width; column += WARP) peak = fmax(peak, fabs(moved[column]));
        for (int half = WARP / 2; half; half /= 2) peak = fmax(peak, __shfl_xor_sync(ALL_LANES, peak, half));
        if (lane() == 0) raise_term(own + PEAK, peak);
        return;
    }
    const double step = step_of(own), scale = 1 / step;
    double squares = 0, misses = 0, lows = 0;
    for (Int word = lane(); word < steps * STEP / 4; word += WARP) {
        unsigned high_word = 0, low_word = 0;
        for (int byte = 0; byte < 4; ++byte) {
            const Int column = 4 * word + byte;
            const double scaled = (column < width ? moved[column] : extra) * scale;
            const double high = rint(scaled), low = slices > 1 ? rint((scaled - high) * LOW_CODES) : 0;
            const double miss = scaled - high - low * (1.0 / LOW_CODES);
            squares += scaled * scaled, misses += miss * miss, lows += low * low;
            high_word |= (unsigned(int(high)) & 255u) << 8 * byte;
            low_word |= (unsigned(int(low)) & 255u) << 8 * byte;
        }
        const Int holder = position % 8 * 4 + word % 4, later_row = position % BAND / 8, later_columns = word % 8 / 4;
        const Int slot = group_rows == GROUP ? 2 * later_row + later_columns : later_row + 2 * later_columns;
        const Int at = ((position / BAND * steps + word / 8) * slices * WARP + holder) * 4 + slot;
        codes[at] = int(high_word);
        if (slices > 1) codes[at + WARP * 4] = int(low_word);
    }
    const double length = sqrt(warp_sum(squares)) * step * (1 + rounding);
    const double miss = 1.01 * sqrt(warp_sum(misses)) * step + rounding * length;
    const double low_length = 1.01 * sqrt(warp_sum(lows)) * step / LOW_CODES;
    if (lane() == 0) raise_term(own + LENGTH, length), raise_term(own + MISS, miss), raise_term(own + LOW_LENGTH, low_length);
}

// A block takes one group of items, and each of its warps so many rows. Neighbouring blocks read the same items.
struct Share {
    Int group, first_row;

    __device__ Share(Int rows, int warp_rows) {
        const Int block_rows = blockDim.x / WARP * warp_rows, row_blocks = (rows + block_rows - 1) / block_rows;
        group = blockIdx.x / row_blocks;
        first_row = blockIdx.x % row_blocks * block_rows + threadIdx.x / WARP * warp_rows;
    }
};

constexpr int LISTING_BANDS = 4, SLICED_BANDS = 2, PANEL_BANDS = PANEL / BAND;

// Top k from one slice, whose products never leave their registers. Each sum starts at its row's *lift*, which leaves it
// negative only if the item cannot reach the row's floor. So one test of the sign bits passes over most panels.
// Shared memory has a lift for each row of the block. Sums stay within NEVER, by the limit on the width.
__global__ void list_codes(const int* query_codes, const double* query_code_terms, const int* item_codes,
                           const double* group_terms, Int steps, Int rows, const double* query_terms, Int first,
                           Int stride, Int total, Int is_whole, Int count, const double* best_scores, Int room, Int k,
                           int* lengths, int* positions, Int capacity, const Int* skipped_starts,
                           const Int* skipped_items) {
    const Share share(rows, LISTING_BANDS * BAND);
    if (share.first_row >= rows) return;
    const double* group = group_terms + share.group * CODE_TERMS;
    int* lifts = reinterpret_cast<int*>(block_counters) + threadIdx.x / WARP * LISTING_BANDS * BAND;
    for (int at = lane(); at < LISTING_BANDS * BAND; at += WARP) {
        const Int row = lesser(share.first_row + at, rows - 1);
        const double *terms = query_terms + row * QUERY_TERMS, *own = query_code_terms + row * CODE_TERMS;
        const double floor = (best_scores[row * room + k - 1] - terms[OFFSET] - terms[BOUND]) / terms[GAIN];
        const double lift = (slack_of(own, group) - floor) / (step_of(own) * step_of(group)) + 2;
        lifts[at] = share.first_row + at < rows ? int(fmax(fmin(lift, double(NEVER)), -double(NEVER))) : -NEVER;
    }
    __syncwarp();

    const Shortlists lists{lengths, positions, capacity, skipped_starts, skipped_items};
    for (Int panel = share.group * GROUP; panel < lesser((share.group + 1) * GROUP, count); panel += PANEL) {
        Products products[LISTING_BANDS][PANEL_BANDS];
#pragma unroll
        for (int sum = 0; sum < 64; ++sum) {
            products[sum / 16][sum / 8 % 2].sums[sum / 4 % 2][sum % 4] = lifts[sum / 16 * BAND + Products::row(sum % 4)];
        }
        const Bands<1> of_queries(query_codes, share.first_row, steps), of_items(item_codes, panel, steps);
#pragma unroll 1
        for (int step = 0; step < of_items.steps; ++step) {
            const Fragment left = of_items.at(0, step), right = of_items.at(1, step);
#pragma unroll
            for (int band = 0; band < LISTING_BANDS; ++band) {
                const Fragment queries = of_queries.at(band, step);
                products[band][0].add(queries, left);
                products[band][1].add(queries, right);
            }
        }
        int signs = -1;
#pragma unroll
        for (int sum = 0; sum < 64; ++sum) signs &= products[sum / 16][sum / 8 % 2].sums[sum / 4 % 2][sum % 4];
        if (signs >= 0) {
            Count reached = 0;
#pragma unroll
            for (int sum = 0; sum < 64; ++sum) {
                reached |= Count(products[sum / 16][sum / 8 % 2].sums[sum / 4 % 2][sum % 4] >= 0) << sum;
            }
            for (; reached; reached &= reached - 1) {
                const int sum = __ffsll(reached) - 1;
                const Int row = share.first_row + sum / 16 * BAND + Products::row(sum % 4);
                const Int position = panel + sum / 8 % 2 * BAND + Products::item(sum / 4 % 2, sum % 4);
                if (position < count) lists.offer(row, position, {first, stride, total, is_whole});
            }
        }
        __syncwarp();
    }
}

// products (rows x count) from two slices a side. That of the two low slices is left out, and bound_slices allows for it.
__global__ void multiply_slices(const int* query_codes, const double* query_code_terms, const int* item_codes,
                                const double* group_terms, Int steps, Int rows, Int count, float* products) {
    const Share share(rows, SLICED_BANDS * BAND);
    if (share.first_row >= rows) return;
    float units[SLICED_BANDS][2];
#pragma unroll
    for (int at = 0; at < 2 * SLICED_BANDS; ++at) {
        const Int row = lesser(share.first_row + at / 2 * BAND + Products::row(at % 2 * 2), rows - 1);
        units[at / 2][at % 2] = float(step_of(query_code_terms + row * CODE_TERMS) * step_of(group_terms + share.group * CODE_TERMS));
    }
    for (Int panel = share.group * GROUP; panel < lesser((share.group + 1) * GROUP, count); panel += PANEL) {
        Products high[SLICED_BANDS][PANEL_BANDS] = {}, mixed[SLICED_BANDS][PANEL_BANDS] = {};
        const Bands<2> of_queries(query_codes, share.first_row, steps), of_items(item_codes, panel, steps);
        for (int step = 0; step < of_items.steps; ++step) {
#pragma unroll
            for (int at = 0; at < SLICED_BANDS * PANEL_BANDS; ++at) {
                const int band = at / PANEL_BANDS, side = at % PANEL_BANDS;
                const Fragment queries = of_queries.at(band, step), items = of_items.at(side, step);
                high[band][side].add(queries, items);
                mixed[band][side].add(queries, of_items.at(side, step, 1));
                mixed[band][side].add(of_queries.at(band, step, 1), items);
            }
        }
#pragma unroll
        for (int sum = 0; sum < 32; ++sum) {
            const int band = sum / 16, side = sum / 8 % 2, half = sum / 4 % 2, entry = sum % 4;
            const Int row = share.first_row + band * BAND + Products::row(entry);
            const Int position = panel + side * BAND + Products::item(half, entry);
            const float codes = high[band][side].sums[half][entry] + mixed[band][side].sums[half][entry] * (1.0f / LOW_CODES);
            if (row < rows && position < count) products[row * count + position] = codes * units[band][entry / 2];
        }
    }
}

// out (rows x QUERY_TERMS) = query_terms, with each BOUND raised by the most that multiply_slices can be off in a tile.
__global__ void bound_slices(const double* query_code_terms, const double* group_terms, Int groups, Int rows,
                             const double* query_terms, double* out) {
    for (Int row = thread_number(); row < rows; row += thread_count()) {
        const double *own = query_code_terms + row * CODE_TERMS, *terms = query_terms + row * QUERY_TERMS;
        double slack = 0;
        for (const double* group = group_terms; group < group_terms + groups * CODE_TERMS; group += CODE_TERMS) {
            slack = fmax(slack, slack_of(own, group) + own[LOW_LENGTH] * group[LOW_LENGTH]);
        }
        for (int term = 0; term < QUERY_TERMS; ++term) out[row * QUERY_TERMS + term] = terms[term];
        out[row * QUERY_TERMS + BOUND] += slack * terms[GAIN];
    }
}
