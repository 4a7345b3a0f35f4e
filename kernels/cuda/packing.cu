// Copy weights from the form in the paper into the panels that product.cuh reads: a row for each feature.
#include "pairs.cuh"

__shared__ Real square[PANEL][PANEL + 1];  // the spare column keeps a transposed read off one bank

// panels(feature, column) = value(column, feature), where `value` reads memory along the features.
template <class Value>
DEVICE void pack_turned(Real* start, int features, int width, Value value) {
    const Rows panels{start, padded(width, PANEL)};
    const int across = pieces(width, PANEL), x = threadIdx.x % PANEL;
    for (int tile = blockIdx.x; tile < across * pieces(features, PANEL); tile += gridDim.x) {
        const int top = tile / across * PANEL, left = tile % across * PANEL;
        __syncthreads();
        for (int y = threadIdx.x / PANEL; y < PANEL; y += THREADS / PANEL)
            square[y][x] = left + y < width && top + x < features ? value(left + y, top + x) : 0;
        __syncthreads();
        for (int y = threadIdx.x / PANEL; y < least(PANEL, features - top); y += THREADS / PANEL)
            panels(top + y, left + x) = square[x][y];
    }
}

// The grid's y is a weight. A TABLE is read where it is.
KERNEL(pack, Job, job) {
    const Weight weight = pointer<const Weight>(job.weights)[blockIdx.y];
    const Place place = pointer<const Place>(job.places)[blockIdx.y];
    const int m = weight.columns;
    const bool paired = weight.form == Form::QUADRATIC;
    const Rows source{pointer(place.source), m};
    Real* packed = pointer(job.packed);
    if (weight.form == Form::ROW) across_grid(1, m, [&](int, int c) { packed[weight.shift + c] = source(0, c); });
    if (place.panels >= 0) {
        pack_turned(packed + place.panels, place.features, weight.rows, [&](int k, int feature) -> Real {
            if (!paired) return source(k, feature);
            const Pair pair = pair_at(feature, m);
            if (pair_number(pair.i, pair.j, m) != feature) return 0;
            return source(k * m + pair.i, pair.j) + (pair.i == pair.j ? 0 : source(k * m + pair.j, pair.i));
        });
    }
    if (place.transposed_panels >= 0) {
        const Rows panels{packed + place.transposed_panels, padded(m, PANEL)};
        across_grid(weight.rows * (paired ? m : 1), panels.stride, [&](int r, int c) {
            panels(r, c) = c >= m ? 0 : source(r, c) + (paired ? source(r - r % m + c, r % m) : 0);
        });
    }
}
