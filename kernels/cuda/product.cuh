// out = c + features · panels, for all four products. A row's features are x, the pairs of x, or each δ[k] x[j].
//
// Levels are thin, so a tile has few rows, and its block is arranged as
//
//     `across` threads, each with one Pack of columns   ×   THREADS / across slices of the sum.
//
// The features are staged in shared memory. Each weight is used by one thread only, so it goes straight from L2 to
// a register. The slices are then added in a fixed order.
#include "pairs.cuh"
#include "step.cuh"

constexpr int THIN = 4, THICK = 16;  // a tile's rows
constexpr int LEAST_ACROSS = 8, MOST_ACROSS = 64;
constexpr int WEIGHTS_IN_FLIGHT = 8;
constexpr int DEEP = 2048;      // features that cost too much to make again for each narrow tile
constexpr int LEAST_SPLIT = 256;  // features that repay a block of their own
constexpr int STAGE_PACKS = THIN * THREADS;
static_assert(THICK * MOST_ACROSS * PACK <= TILE_OUTPUTS, "a split's sums must fit their area");

__shared__ Pack stage[STAGE_PACKS];

struct Tiling {
    int height, across, column_tiles, tiles, splits;
};

// Tiles shrink, and then their sums are split, until they occupy the blocks.
DEVICE Tiling choose_tiling(const Step& step, int rows, int blocks) {
    const int width = step.width;
    const bool deep = step.features >= DEEP;
    const bool crowded = (Index)pieces(rows, THIN) * pieces(width, LEAST_ACROSS * PACK) > blocks;
    const int height = rows > 2 * THIN && (deep || crowded) ? THICK : THIN, row_tiles = pieces(rows, height);
    int across = MOST_ACROSS, column_tiles = pieces(width, across * PACK);
#pragma unroll 1
    while (across > LEAST_ACROSS) {
        const int narrower = pieces(width, across / 2 * PACK);
        const bool wasteful = 4 * column_tiles * across * PACK > 5 * width;
        if (!wasteful && (deep || (Index)row_tiles * narrower > blocks)) break;
        across /= 2, column_tiles = narrower;
    }
    const int tiles = row_tiles * column_tiles;
    return {height, across, column_tiles, tiles, most(1, least(blocks / tiles, step.features / LEAST_SPLIT))};
}

// stage[group][k] gets feature first + k of PACK rows. Rows past the tile's end repeat its last.
template <int HEIGHT>
DEVICE void stage_features(const Step& step, Range rows, int first, int count) {
    constexpr int GROUPS = HEIGHT / PACK, ROOM = STAGE_PACKS / GROUPS;
    const bool slope = step.opcode == Opcode::QUADRATIC_SLOPE, paired = slope || step.opcode == Opcode::QUADRATIC;
    const Rows x = step.a, other = slope ? step.b : step.a;
    const int m = slope ? step.width : step.depth;
#pragma unroll 1
    for (int k = threadIdx.x; k < count; k += THREADS) {
        const int feature = first + k;
        const Pair pair = slope ? Pair{feature / m, feature % m} : paired ? pair_at(feature, m) : Pair{0, feature};
        // Stepping the pointers takes fewer registers than an address for each row would.
        const Real *first_factor = &x(rows.first, pair.j), *second_factor = &other(rows.first, pair.i);
        Pack packs[GROUPS];
#pragma unroll
        for (int r = 0; r < HEIGHT; r++) {
            packs[r / PACK].at[r % PACK] = *first_factor * (paired ? *second_factor : 1);
            if (rows.first + r + 1 < rows.end) first_factor += x.stride, second_factor += other.stride;
        }
#pragma unroll
        for (int group = 0; group < GROUPS; group++) stage[group * ROOM + k] = packs[group];
    }
}

template <int HEIGHT>
DEVICE void run_tile(const Step& step, Range rows, int left, int across, Range features, Rows out, Rows c) {
    constexpr int GROUPS = HEIGHT / PACK, ROOM = STAGE_PACKS / GROUPS;
    const int slices = THREADS / across, slice = threadIdx.x / across, width = step.width;
    const int column = left + threadIdx.x % across * PACK, stride = padded(width, PANEL) / PACK;
    Pack sums[HEIGHT] = {};
#pragma unroll 1
    for (int first = features.first; first < features.end; first += ROOM) {
        const int count = least(ROOM, features.end - first);
        __syncthreads();
        stage_features<HEIGHT>(step, rows, first, count);
        __syncthreads();
        if (column >= width) continue;
        const Pack* panel = reinterpret_cast<const Pack*>(step.panels + column) + (Index)first * stride;
#pragma unroll 1
        for (int k = slice; k < count; k += slices * WEIGHTS_IN_FLIGHT) {
            Pack weights[WEIGHTS_IN_FLIGHT];
#pragma unroll
            for (int u = 0; u < WEIGHTS_IN_FLIGHT; u++) weights[u] = panel[least(k + u * slices, count - 1) * stride];
#pragma unroll
            for (int u = 0; u < WEIGHTS_IN_FLIGHT; u++) {
                if (k + u * slices >= count) break;
#pragma unroll
                for (int group = 0; group < GROUPS; group++) {
                    const Pack x = stage[group * ROOM + k + u * slices];
#pragma unroll
                    for (int i = 0; i < PACK * PACK; i++)
                        sums[group * PACK + i / PACK].at[i % PACK] += x.at[i / PACK] * weights[u].at[i % PACK];
                }
            }
        }
    }

    const int columns = least(across * PACK, width - left);
#pragma unroll
    for (int top = 0; top < HEIGHT; top += THIN) {
        const int first = rows.first + top, height = least(THIN, rows.end - first);
        if (height <= 0) break;
        __syncthreads();
#pragma unroll
        for (int r = 0; r < THIN; r++) stage[r * THREADS + threadIdx.x] = sums[top + r];
        __syncthreads();
#pragma unroll 1
        for (int i = threadIdx.x; i < height * columns; i += THREADS) {
            const int r = i / columns, j = i - r * columns;
            const Real start = c.start ? c(first + r, left + j) : 0;
            const auto part = [&](int s) { return stage[r * THREADS + s * across + j / PACK].at[j % PACK]; };
            out(first + r, left + j) = start + ordered_sum({0, slices}, part);
        }
    }
}

DEVICE Rows split_sums(const Job& job, const Step& step, int rows, int split) {
    return {pointer(job.split_sums) + (Index)split * rows * step.width, step.width};
}

// Runs this block's tiles, and returns the number of splits. If that is more than one, the result is still in
// split_sums, and lacks c.
DEVICE int run_product(const Job& job, const Step& step, int rows, int block, int blocks) {
    const Tiling tiling = choose_tiling(step, rows, blocks);
#pragma unroll 1
    for (int item = block; item < tiling.tiles * tiling.splits; item += blocks) {
        const int split = item / tiling.tiles, tile = item - split * tiling.tiles;
        const int top = tile / tiling.column_tiles * tiling.height;
        const int left = tile % tiling.column_tiles * tiling.across * PACK;
        const Range own{top, least(rows, top + tiling.height)}, features = share(step.features, split, tiling.splits);
        const Rows out = tiling.splits > 1 ? split_sums(job, step, rows, split) : step.out;
        const Rows c = tiling.splits > 1 ? Rows{nullptr, 0} : step.c;
        if (own.end - own.first > THIN) run_tile<THICK>(step, own, left, tiling.across, features, out, c);
        else run_tile<THIN>(step, own, left, tiling.across, features, out, c);
    }
    return tiling.splits;
}
