// Pairs of a query and an item: where a tile's items are, their true scores, and what a screen says of those.

// A tile's `count` items have positions from 0. tiles.py says how they are chosen.
struct Tile {
    Int first, stride, total;
    Int is_whole;  // whether the array of rows holds all the items, or only the tile's

    __device__ Int number(Int position) const { return stride == 1 ? first + position : (first + position) * stride % total; }
    __device__ Int place(Int position) const { return is_whole ? number(position) : position; }
};

// The rows of a tile in the frame of centring.py. Factors and scales go by number; a scale_step of 0 shares one scale.
template <typename Real>
struct Moved {
    const Real* row;
    const double *centre, *weights;
    double factor, scale;

    __device__ Moved(const Real* rows, const double* factors, const double* centre, const double* weights,
                     const double* scales, Int scale_step, Int width, Tile tile, Int position)
        : row(rows + tile.place(position) * width), centre(centre), weights(weights),
          factor(factors[tile.number(position)]), scale(scales[tile.number(position) * scale_step]) {}

    __device__ double operator[](Int column) const {
        return (widen(row[column]) * factor - centre[column]) * weights[column] * scale;
    }
};

enum Metric { DOT, COSINE, EUCLIDEAN };
constexpr Int NEGATED = 4;  // added to a metric, so that the lowest score ranks first

template <typename Real>
struct Scorer {
    const double *queries, *query_norms;
    const Real* items;
    const double *item_norms, *bias;
    Int has_bias, width, metric;

    // A whole warp's true score of the item that lies at `place` and has this `number`.
    __device__ double operator()(Int row, Int place, Int number) const {
        const Int kind = metric & ~NEGATED;
        const double sum = true_sum(queries + row * width, items + place * width, width, kind == EUCLIDEAN);
        const double plain = kind == COSINE ? sum / __dmul_rn(query_norms[row], item_norms[number]) : sum;
        const double score = __dadd_rn(kind == EUCLIDEAN ? -plain : plain, has_bias ? bias[number] : 0);
        return metric & NEGATED ? -score : score;
    }

    // Each lane has a column of a tile, next to its neighbour's, and a screened score. The whole warp replaces those
    // that are open by true ones, one after another.
    __device__ double settle(bool is_open, double score, Int row, Int column, Int first_item, Int is_whole) const {
        for (unsigned open = __ballot_sync(ALL_LANES, is_open); open; open &= open - 1) {
            const int owner = __ffs(open) - 1;
            const Int other = column - lane() + owner;
            const double exact = (*this)(row, is_whole ? first_item + other : other, first_item + other);
            if (lane() == owner) score = exact;
        }
        return score;
    }
};

// The columns of the table that a screen makes for its queries.
enum QueryTerm { GAIN, OFFSET, BOUND, QUERY_TERMS };

// What a screen's product says of the true score, to within the query's BOUND.
__device__ inline double screened_score(double product, const double* query_terms, double addend) {
    return product * query_terms[GAIN] + query_terms[OFFSET] + addend;
}

// For top k: the positions in a tile that may reach each row's floor, which is the k-th true score so far.
// A length can pass the capacity, and then shows that the list has overflowed.
struct Shortlists {
    int *lengths, *positions;
    Int capacity;
    const Int *skipped_starts, *skipped_items;

    __device__ bool skips(Int row, Int number) const {
        return is_listed(skipped_items, skipped_starts[row], skipped_starts[row + 1], number);
    }

    __device__ void offer(Int row, Int position, Tile tile) const {
        if (skips(row, tile.number(position))) return;
        const int slot = atomicAdd(&lengths[row], 1);
        if (slot < capacity) positions[row * capacity + slot] = int(position);
    }
};

// What a pair is, by the Labels of primitives/matching.py.
enum Kind { WRONG, MATCH, NEITHER };

// row_marks is rules x rows and item_marks rules x items.
struct Sides {
    const Int *row_labels, *item_labels, *row_marks, *item_marks, *removes_equal;
    Int rules, rows, items;

    __device__ Kind kind(Int row, Int item) const {
        if (row_labels[row] < 0 || item_labels[item] < 0) return NEITHER;
        if (row_labels[row] != item_labels[item]) return WRONG;
        for (Int rule = 0; rule < rules; ++rule) {
            if ((row_marks[rule * rows + row] == item_marks[rule * items + item]) == bool(removes_equal[rule])) return NEITHER;
        }
        return MATCH;
    }
};
