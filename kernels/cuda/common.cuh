// Small types and helpers. Real, Index, the enums, the records and their constants are declared by source.py.

#define DEVICE __device__ __forceinline__
#define KERNEL(name, Record, record) \
    extern "C" __global__ void __launch_bounds__(THREADS) name(const __grid_constant__ Record record)

// What one thread loads in one instruction.
constexpr int PACK = 16 / sizeof(Real);
struct alignas(16) Pack {
    Real at[PACK];
};

struct Rows {
    Real* start;
    int stride;

    DEVICE Real& operator()(int row, int column) const { return start[(Index)row * stride + column]; }
};

struct Range {
    int first, end;
};

template <class T = Real>
DEVICE T* pointer(Index address) {
    return reinterpret_cast<T*>(address);
}

DEVICE int least(int a, int b) { return a < b ? a : b; }
DEVICE int most(int a, int b) { return a > b ? a : b; }
DEVICE int pieces(int total, int size) { return (total + size - 1) / size; }
DEVICE int padded(int total, int size) { return pieces(total, size) * size; }

// NaN wins, as in NumPy.
DEVICE Real maximum(Real a, Real b) { return a > b || a != a ? a : b; }

// One of `parts` near-equal parts of 0:total.
DEVICE Range share(int total, int part, int parts) {
    int size = total / parts, extra = total - size * parts, first = part * size + least(part, extra);
    return {first, first + size + (part < extra)};
}

// Calls visit(row, column) for a table that all the blocks along the grid's x share.
template <class Visit>
DEVICE void across_grid(Index rows, Index columns, Visit visit) {
#pragma unroll 1
    for (Index i = (Index)blockIdx.x * THREADS + threadIdx.x; i < rows * columns; i += (Index)gridDim.x * THREADS) {
        Index row = i / columns;
        visit(row, i - row * columns);
    }
}

// The sum of term(k) over the range, in that order. Eight loads are in flight at a time.
template <class Term>
DEVICE Real ordered_sum(Range range, Term term) {
    Real total = 0;
    int k = range.first;
#pragma unroll 1
    for (; k + 8 <= range.end; k += 8) {
        Real terms[8];
#pragma unroll
        for (int i = 0; i < 8; i++) terms[i] = term(k + i);
#pragma unroll
        for (int i = 0; i < 8; i++) total += terms[i];
    }
#pragma unroll 1
    for (; k < range.end; k++) total += term(k);
    return total;
}

// The range is not empty.
template <class Term>
DEVICE Real sum_or_max(bool sums, Range range, Term term) {
    if (sums) return ordered_sum(range, term);
    Real largest = term(range.first);
#pragma unroll 1
    for (int k = range.first + 1; k < range.end; k++) largest = maximum(largest, term(k));
    return largest;
}
