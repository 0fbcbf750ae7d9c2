// The passes of add_samples over a tile of count x width samples. The origin comes off first, so a large common value
// costs no precision. A thread takes one column and every `ways`-th row of it.

// totals (ways x width) = each thread's sum of the samples' gaps from the mean so far.
template <typename Real>
__global__ void sum_gaps(const Real* samples, const double* origin, const double* offset, Int count, Int width, Int ways,
                         double* totals) {
    if (thread_number() >= ways * width) return;
    const Int column = thread_number() % width;
    double total = 0;
#pragma unroll 8
    for (Int at = thread_number(); at < count * width; at += ways * width) {
        total += (widen(samples[at]) - origin[column]) - offset[column];
    }
    totals[thread_number()] = total;
}

// out ((count + 1) x width) = the samples centred on their own mean; and then that mean's gap from the mean so far, times
// `gap_weight`. The Gram matrix of those rows is what the scatter gains. The offset moves by the gap times `gap_share`.
template <typename Real>
__global__ void centre(const Real* samples, const double* origin, const double* offset, Int count, Int width, Int ways,
                       const double* totals, double gap_weight, double gap_share, double* out, double* new_offset) {
    if (thread_number() >= ways * width) return;
    const Int column = thread_number() % width;
    const double start = origin[column], shift = offset[column];
    double gap = 0;
    for (Int way = 0; way < ways; ++way) gap += totals[way * width + column];
    gap /= count;
#pragma unroll 8
    for (Int at = thread_number(); at < count * width; at += ways * width) out[at] = ((widen(samples[at]) - start) - shift) - gap;
    if (thread_number() < width) out[count * width + column] = gap * gap_weight, new_offset[column] = shift + gap * gap_share;
}
