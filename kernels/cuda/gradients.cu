// Weight gradients, after the traversal: for each weight, one product of saved errors and saved inputs over all rows.
//
// `outer` cuts each gradient into tiles, and the rows into splits, with a block for each pair. `total` then adds the
// splits in a fixed order. Unlike cuBLAS, this takes all weights in one launch, and never stores a row's pairs.
#include "frame.cuh"
#include "pairs.cuh"

constexpr int OUTER_ROWS = 128 / sizeof(Real);  // staged at a time
constexpr int WARPS = THREADS / 32, MOST_HEIGHT = 8 * WARPS;

// A warp shares its rows of the tile, and each of its threads has four columns.
struct alignas(16) Quad {
    Real at[4];
};
static_assert(OUTER_COLUMNS == 32 * 4, "a warp spans a tile");

__shared__ Quad staged_errors[OUTER_ROWS][MOST_HEIGHT / 4];
__shared__ Quad staged_features[OUTER_ROWS][OUTER_COLUMNS / 4];

// staged[r][i] = value(r), where i = threadIdx.x % WIDTH; zero from row `count` on.
template <int WIDTH, int QUADS, class Value>
DEVICE void stage_column(Quad (&staged)[OUTER_ROWS][QUADS], int count, Value value) {
    constexpr int JUMP = THREADS / WIDTH, EACH = (OUTER_ROWS + JUMP - 1) / JUMP;
    const int column = threadIdx.x % WIDTH, first = threadIdx.x / WIDTH;
    Real values[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++) values[i] = first + i * JUMP < count ? value(first + i * JUMP) : 0;
#pragma unroll
    for (int i = 0; i < EACH; i++)
        if (first + i * JUMP < OUTER_ROWS) staged[first + i * JUMP][column / 4].at[column % 4] = values[i];
}

DEVICE Span whole_routine(const Job& job, const Schedule& plan, int routine) {
    const int *rows = section(job, plan.routine_start) + routine, *reads = section(job, plan.routine_reads) + routine;
    return {routine, rows[0], rows[1] - rows[0], reads[0], reads[1] - reads[0]};
}

template <int EACH>
DEVICE void outer_tile(const Job& job, const Weight& weight, const Place& place, int item, int splits) {
    constexpr int HEIGHT = EACH * WARPS;
    const int height = weight.rows, features = place.features, column_tiles = pieces(features, OUTER_COLUMNS);
    const int tiles = column_tiles * pieces(height, HEIGHT), split = item / tiles, tile = item % tiles;
    if (split >= splits) return;
    const int top = tile / column_tiles * HEIGHT, left = tile % column_tiles * OUTER_COLUMNS;
    const int warp = threadIdx.x / 32, quad = threadIdx.x % 32;
    // Past the gradient's edges, a thread stages the last row or column again.
    const int error = least(top + threadIdx.x % HEIGHT, height - 1);
    const int feature = least(left + threadIdx.x % OUTER_COLUMNS, features - 1);
    const bool paired = weight.form == Form::QUADRATIC;
    const Pair pair = paired ? pair_at(feature, weight.columns) : Pair{0, feature};
    const Schedule& plan = *pointer<const Schedule>(job.schedule);
    // A table's gradient is the product with each row's category as a one-hot vector, which needs no atomics.
    const bool chosen = weight.form == Form::TABLE;
    const int* categories = pointer<const int>(job.categories);

    Quad sums[EACH] = {};
    for (int number = weight.terms; number < weight.end; number++) {
        const Instruction& term = pointer<const Instruction>(job.instructions)[number];
        const Span span = whole_routine(job, plan, term.index);
        const Rows a = locate(job, plan, span, term.a, {}), b = locate(job, plan, span, term.b, {});
        const int* node = section(job, plan.node) + span.first;
        const Range own = share(term.per_child ? span.reads : span.nodes, split, splits);
        for (int row = own.first; row < own.end; row += OUTER_ROWS) {
            const int count = least(OUTER_ROWS, own.end - row);
            __syncthreads();
            stage_column<HEIGHT>(staged_errors, count, [&](int r) -> Real {
                return chosen ? categories[node[row + r]] == error : a(row + r, error);
            });
            stage_column<OUTER_COLUMNS>(staged_features, count, [&](int r) {
                return b(row + r, pair.j) * (paired ? b(row + r, pair.i) : 1);
            });
            __syncthreads();
#pragma unroll 4
            for (int r = 0; r < count; r++) {
                const Quad x = staged_features[r][quad];
#pragma unroll
                for (int i = 0; i < EACH; i++) {
                    const Real delta = EACH % 4 ? staged_errors[r][warp / 4].at[warp % 4]
                                                : staged_errors[r][warp * (EACH / 4) + i / 4].at[i % 4];
#pragma unroll
                    for (int j = 0; j < 4; j++) sums[i].at[j] += delta * x.at[j];
                }
            }
        }
    }

    const Rows out{pointer(job.partials) + place.partial + (Index)split * height * features, features};
#pragma unroll
    for (int i = 0; i < EACH * 4; i++) {
        const int row = top + warp * EACH + i / 4, column = left + 4 * quad + i % 4;
        if (row < height && column < features) out(row, column) = sums[i / 4].at[i % 4];
    }
}

KERNEL(outer, Job, job) {
    const Place* places = pointer<const Place>(job.places);
    int w = job.weight_count - 1;
    while (places[w].first_block > blockIdx.x) w--;
    const Weight& weight = pointer<const Weight>(job.weights)[w];
    const Place& place = places[w];
    const int item = blockIdx.x - place.first_block, splits = least(place.splits, job.splits);
    if (place.tile_height == WARPS) outer_tile<1>(job, weight, place, item, splits);
    else if (place.tile_height == 4 * WARPS) outer_tile<4>(job, weight, place, item, splits);
    else outer_tile<8>(job, weight, place, item, splits);
}

DEVICE void total_input_rows(const Job& job) {
    const Schedule& plan = *pointer<const Schedule>(job.schedule);
    const int *start = section(job, plan.user_start), *users = section(job, plan.users);
    const Rows errors{pointer(job.input_errors), (int)job.input_stride};
    const Rows out{pointer(job.row_gradients), (int)job.input_width};
    across_grid(job.input_stride ? plan.touched : 0, job.input_width, [&](int r, int c) {
        out(r, c) = ordered_sum({start[r], start[r + 1]}, [&](int k) { return errors(users[k], c); });
    });
}

// The grid's y is a weight, or one past the last for the input table. Gradients come out in the paper's form.
KERNEL(total, Job, job) {
    if (blockIdx.y == job.weight_count) return total_input_rows(job);
    const Weight weight = pointer<const Weight>(job.weights)[blockIdx.y];
    const Place place = pointer<const Place>(job.places)[blockIdx.y];
    const bool paired = weight.form == Form::QUADRATIC;
    const int m = weight.columns, columns = paired ? m * m : m, splits = least(place.splits, job.splits);
    const Rows out{pointer(job.gradients) + place.gradient, columns};
    const Rows parts{pointer(job.partials) + place.partial, (int)place.features};
    across_grid(splits ? weight.rows : 0, columns, [&](int r, int c) {
        const int feature = paired ? pair_number(least(c / m, c % m), most(c / m, c % m), m) : c;
        out(r, c) = ordered_sum({0, splits}, [&](int split) { return parts(split * weight.rows + r, feature); });
    });
}
