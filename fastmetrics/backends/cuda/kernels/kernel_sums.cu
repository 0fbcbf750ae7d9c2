// out (count x width) = the rows at `places`, widened. Each has a warp.
template <typename Real>
__global__ void gather_rows(const Real* rows, const Int* places, Int count, Int width, double* out) {
    const Int row = warp_number();
    if (row >= count) return;
    const Real* own = rows + places[row] * width;
#pragma unroll 8
    for (Int column = lane(); column < width; column += WARP) out[row * width + column] = widen(own[column]);
}

// sums (rows) = for each row of products (rows x columns), the sum of (product / width + 1)^3, times `times`. A row has
// a warp, and leaves out its pair with itself if the products are `is_square`.
__global__ void sum_cubes(const double* products, Int rows, Int columns, Int is_square, double width, double times,
                          double* sums) {
    const Int row = warp_number();
    if (row >= rows) return;
    double sum = 0;
#pragma unroll 4
    for (Int column = lane(); column < columns; column += WARP) {
        const double base = products[row * columns + column] / width + 1;
        if (!is_square || column != row) sum += base * base * base;
    }
    sum = warp_sum(sum);
    if (lane() == 0) sums[row] += sum * times;
}
