// The optimiser's step, fused into one pass over each weight, and the factor that clips its gradients.
// kernels/rule.py gives the formula. The grid's y is an entry.
#include "common.cuh"

DEVICE double whole_scale(double scale, Index extra) { return extra ? scale * *pointer<const double>(extra) : scale; }

static_assert(sizeof(Batch) <= 4096 && sizeof(Batch::entries) == ENTRIES * sizeof(Entry), "a launch takes 4 KB");

KERNEL(update, Batch, batch) {
    const Entry& entry = batch.entries[blockIdx.y];
    const Rule& rule = batch.rule;
    const Real rate = rule.rate * entry.rate, scale = whole_scale(rule.scale, batch.extra_scale), l2 = entry.l2;
    const Real mean_keep = rule.mean_keep, mean_take = rule.mean_take, epsilon = rule.epsilon;
    const Real square_keep = rule.square_keep, square_take = rule.square_take;
    Real *weights = pointer(entry.weight), *means = pointer(entry.mean), *squares = pointer(entry.square);
    across_grid(entry.rows, entry.columns, [&](Index r, Index c) {
        const Index i = (entry.chosen ? pointer<const int>(entry.chosen)[r] : r) * entry.columns + c;
        const Real weight = weights[i], mean = means ? means[i] : 0, square = squares ? squares[i] : 0;
        const Real g = scale * pointer(entry.gradient)[r * entry.stride + c] + l2 * weight;
        Real move = g;
        if (means) move = means[i] = mean_keep * mean + mean_take * g;
        if (squares) move /= sqrt(squares[i] = square_keep * square + square_take * g * g) + epsilon;
        weights[i] = weight - rate * move;
    });
}

// Squares are summed twice: as they are, and shrunk, for when the first sum overflows.
struct Squares {
    double plain, shrunk;
};
constexpr double SHRINK = 0x1p-600;

__shared__ Squares thread_squares[THREADS];

DEVICE Squares sum_over_block(Squares own) {
    for (int half = THREADS / 2; half > 0; half /= 2) {
        if ((int)threadIdx.x / half == 1) thread_squares[threadIdx.x] = own;
        __syncthreads();
        if ((int)threadIdx.x < half) {
            const Squares other = thread_squares[threadIdx.x + half];
            own = {own.plain + other.plain, own.shrunk + other.shrunk};
        }
    }
    return own;  // thread 0 has the total
}

KERNEL(sum_squares, Batch, batch) {
    const Entry& entry = batch.entries[blockIdx.y];
    Squares own{};
#pragma unroll 4
    for (Index i = blockIdx.x * THREADS + threadIdx.x; i < entry.columns; i += NORM_BLOCKS * THREADS) {
        const double g = pointer(entry.gradient)[i], small = g * SHRINK;
        own = {own.plain + g * g, own.shrunk + small * small};
    }
    own = sum_over_block(own);
    if (threadIdx.x == 0) pointer<Squares>(batch.sums)[blockIdx.y * NORM_BLOCKS + blockIdx.x] = own;
}

KERNEL(clip, Clip, job) {
    Squares own{};
    for (int i = threadIdx.x; i < job.count; i += THREADS) {
        const Squares other = pointer<const Squares>(job.sums)[i];
        own = {own.plain + other.plain, own.shrunk + other.shrunk};
    }
    own = sum_over_block(own);
    if (threadIdx.x > 0) return;
    const double factor = isinf(own.plain) ? job.limit * SHRINK / sqrt(own.shrunk) : job.limit / sqrt(own.plain);
    const double scale = whole_scale(job.scale, job.extra_scale);
    *pointer<double>(job.out) = factor < scale ? factor : scale;
}
