// The passes of centring.py: a row is moved to (row * factor - centre) * weights.

// rows (count x width) -> out (2 x count): each moved row's length, and the centred row's product with `other` or with
// itself. Each row has a warp, so a warp leaves as a whole.
template <typename Real>
__global__ void measure_rows(const Real* rows, const double* factors, const double* centre, const double* weights,
                             const double* other, Int square, Int count, Int width, double* out) {
    const Int row = warp_number();
    if (row >= count) return;
    double squares = 0, products = 0;
    for (Int column = lane(); column < width; column += WARP) {
        const double centred = widen(rows[row * width + column]) * factors[row] - centre[column];
        const double moved = centred * weights[column];
        squares += moved * moved;
        products += centred * (square ? centred : other[column]);
    }
    for (int half = WARP / 2; half; half /= 2) {
        squares += __shfl_xor_sync(ALL_LANES, squares, half);
        products += __shfl_xor_sync(ALL_LANES, products, half);
    }
    if (lane() == 0) out[row] = sqrt(squares), out[count + row] = products;
}

// out = each moved row times its scale, in float64 and rounded once.
template <typename Real, typename Screen>
__global__ void move_rows(const Real* rows, const double* factors, const double* centre, const double* weights,
                          const double* scales, Int count, Int width, Screen* out) {
    for (Int at = thread_number(); at < count * width; at += thread_count()) {
        const Int row = at / width, column = at % width;
        out[at] = Screen((widen(rows[at]) * factors[row] - centre[column]) * weights[column] * scales[row]);
    }
}
