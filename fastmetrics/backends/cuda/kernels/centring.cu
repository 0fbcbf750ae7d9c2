// The passes of centring.py: a row is moved to (row * factor - centre) * weights.

// rows (count x width) -> each moved row's length, and the centred row's product with `other` or with itself.
// Each row has a warp, so a warp leaves as a whole.
template <typename Real>
__global__ void measure_rows(const Real* rows, const double* factors, const double* centre, const double* weights,
                             const double* other, Int square, Int count, Int width, double* lengths,
                             double* products) {
    const Int row = warp_number();
    if (row >= count) return;
    double squares = 0, product = 0;
    for (Int column = lane(); column < width; column += WARP) {
        const double centred = widen(rows[row * width + column]) * factors[row] - centre[column];
        const double moved = centred * weights[column];
        squares += moved * moved;
        product += centred * (square ? centred : other[column]);
    }
    squares = warp_sum(squares);
    product = warp_sum(product);
    if (lane() == 0) lengths[row] = sqrt(squares), products[row] = product;
}

// out (count x width) = each moved row of a tile times its scale, in float64 and rounded once.
template <typename Real, typename Screen>
__global__ void move_rows(const Real* rows, const double* factors, const double* centre, const double* weights,
                          const double* scales, Int scale_step, Int width, Int first, Int stride, Int total,
                          Int is_whole, Int count, Screen* out) {
    const Int position = warp_number();
    if (position >= count) return;
    const Moved<Real> moved(rows, factors, centre, weights, scales, scale_step, width, {first, stride, total, is_whole}, position);
    for (Int column = lane(); column < width; column += WARP) out[position * width + column] = Screen(moved[column]);
}

// out (count) = the values of a tile's items, times a factor.
__global__ void take_in_order(const double* values, double factor, Int first, Int stride, Int total, Int count,
                              double* out) {
    const Tile tile{first, stride, total, true};
    for (Int at = thread_number(); at < count; at += thread_count()) out[at] = values[tile.number(at)] * factor;
}
