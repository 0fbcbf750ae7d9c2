// How negatives lie among positives. Only the positives are sorted, each column's apart, as their own_key. Each negative
// is then counted at the last positive that it reaches.
//
// scores is rows x columns. The target has a flag for each score, or else each row's positive column, from
// first_column. A thread takes one column and every `ways`-th row of it, so neighbours read neighbouring elements.

template <typename Label>
struct Walk {
    const Label* target;
    Int has_flags, first_column, rows, columns, ways;

    __device__ bool has_work() const { return thread_number() < ways * columns; }
    __device__ Int column() const { return thread_number() % columns; }
    __device__ Int first_row() const { return thread_number() / columns; }
    __device__ Int slot() const { return column() * ways + first_row(); }

    __device__ bool is_positive(Int row, Int column) const {
        return has_flags ? target[row * columns + column] != 0 : target[row] == first_column + column;
    }
};

// counts (columns x ways) = each thread's positives.
template <typename Label>
__global__ void count_positives(const Label* target, Int has_flags, Int first_column, Int rows, Int columns, Int ways,
                                Int* counts) {
    const Walk<Label> walk{target, has_flags, first_column, rows, columns, ways};
    if (!walk.has_work()) return;
    const Int column = walk.column();
    Int count = 0;
#pragma unroll 4
    for (Int row = walk.first_row(); row < rows; row += ways) count += walk.is_positive(row, column);
    counts[walk.slot()] = count;
}

// `ends` has the running sums of those counts, so each thread has room of its own among the keys.
template <typename Label, typename Entry>
__global__ void gather_positives(const Entry* scores, const Label* target, Int has_flags, Int first_column, Int rows,
                                 Int columns, Int ways, const Int* ends, int* key_words) {
    const Walk<Label> walk{target, has_flags, first_column, rows, columns, ways};
    if (!walk.has_work()) return;
    auto* keys = reinterpret_cast<decltype(own_key(Entry()))*>(key_words);
    const Int column = walk.column();
    Int free = ends[walk.slot()];
#pragma unroll 4
    for (Int row = walk.first_row(); row < rows; row += ways) {
        if (walk.is_positive(row, column)) keys[--free] = own_key(scores[row * columns + column]);
    }
}

// A block sorts one column's keys.
template <typename Key>
__global__ void sort_positives(const Int* starts, Key* keys) {
    const Int count = starts[blockIdx.x + 1] - starts[blockIdx.x];
    keys += starts[blockIdx.x];
    sort_in_block(count, [=](Int a, Int b) { return keys[a] < keys[b]; }, [=](Int a, Int b) { swap_entries(keys, a, b); });
}

// reached[p] gains the negatives for which p is the last positive that is no higher, and tied[p] those that equal it.
// A thread counts a run of like negatives at once, since a collapsed model has nothing else.
template <typename Label, typename Entry>
__global__ void place_negatives(const Entry* scores, const Label* target, Int has_flags, Int first_column, Int rows,
                                Int columns, Int ways, const Int* starts, const int* key_words, Count* reached,
                                Count* tied) {
    const Walk<Label> walk{target, has_flags, first_column, rows, columns, ways};
    if (!walk.has_work()) return;
    const auto* keys = reinterpret_cast<const decltype(own_key(Entry()))*>(key_words);
    const Int column = walk.column(), first = starts[column], stop = starts[column + 1];
    if (first == stop) return;
    const auto lowest = keys[first];
    Int place = first;
    Count run = 0, tied_run = 0;
    const auto end_run = [&] {
        if (run) atomicAdd(&reached[place], run);
        if (tied_run) atomicAdd(&tied[place], tied_run);
        run = tied_run = 0;
    };
    for (Int row = walk.first_row(); row < rows; row += ways) {
        const auto key = own_key(scores[row * columns + column]);
        if (key < lowest || walk.is_positive(row, column)) continue;
        const Int last = first_failing(first + 1, stop, [=](Int at) { return keys[at] <= key; }) - 1;
        if (last != place) end_run(), place = last;
        ++run;
        tied_run += keys[last] == key;
    }
    end_run();
}

enum Sum { ORDERED, TIED, PRECISIONS, POSITIVE_SQUARES, NEGATIVE_SQUARES, SUMS };

// sums (columns x parts x warps x SUMS) = each warp's share of a Separation, from the running sums of `reached`. A block
// takes `part_length` positives, so few that a warp's counts are exact as doubles. The CPU's _walk says why the last
// term gives the negatives' squares.
template <typename Key>
__global__ void sum_places(const Key* keys, const Int* starts, const Count* reached_so_far, const Count* tied, Int rows,
                           Int parts, Int part_length, double* sums) {
    const Int column = blockIdx.x / parts, first = starts[column], stop = starts[column + 1];
    const Int begin = first + blockIdx.x % parts * part_length, negatives = rows - (stop - first);
    double own[SUMS] = {};
    for (Int at = begin + threadIdx.x; at < lesser(begin + part_length, stop); at += blockDim.x) {
        const Key key = keys[at];
        Int first_equal = at, last_equal = at;
        if (at > first && keys[at - 1] == key) first_equal = first_failing(first, at, [=](Int p) { return keys[p] < key; });
        if (at + 1 < stop && keys[at + 1] == key) last_equal = first_failing(at, stop, [=](Int p) { return keys[p] <= key; }) - 1;
        const double not_lower = double(reached_so_far[stop - 1] - (first_equal ? reached_so_far[first_equal - 1] : 0));
        const double equal = double(tied[last_equal]), above = not_lower - equal / 2, found = double(stop - first_equal);
        own[ORDERED] += double(negatives) - not_lower;
        own[TIED] += equal;
        own[PRECISIONS] += found / (found + not_lower);
        own[POSITIVE_SQUARES] += above * above;
        own[NEGATIVE_SQUARES] += double(2 * (at - first) + 1) * above - double(2 * (at - first_equal) + 1) * equal / 4;
    }
#pragma unroll
    for (int sum = 0; sum < SUMS; ++sum) {
        const double total = warp_sum(own[sum]);
        if (lane() == 0) sums[warp_number() * SUMS + sum] = total;
    }
}
