// One launch replays a program over a whole schedule: up the trees, or, given the output's errors, down again.
//
// With several lanes, a block runs a lane's levels alone, and the grid meets only between stages. With one lane,
// the blocks share each level and meet after it. Where a level is thin and its weights are large they also run it
// *together*: each still owns some rows, but the products are tiled over the grid, between two grid barriers.
#include "product.cuh"
#include "rows.cuh"

constexpr int STEPS_AT_ONCE = 64;
constexpr int NEAR_SCRATCH = 20 * 1024 / sizeof(Real);

__shared__ Schedule shared_plan;
__shared__ Step steps[STEPS_AT_ONCE];
__shared__ Real near_scratch[NEAR_SCRATCH];

// The launch is cooperative, so all blocks are resident. The counter only grows, by gridDim.x at each barrier.
DEVICE void grid_barrier(const Job& job) {
    __syncthreads();
    if (gridDim.x == 1) return;
    if (threadIdx.x == 0) {
        unsigned long long* arrivals = pointer<unsigned long long>(job.arrivals);
        __threadfence();
        const unsigned long long goal = (atomicAdd(arrivals, 1ull) / gridDim.x + 1) * gridDim.x;
        while (*(volatile unsigned long long*)arrivals < goal) __nanosleep(20);
        __threadfence();
    }
    __syncthreads();
}

DEVICE Scratch choose_scratch(const Job& job, const Span& span, bool together) {
    Real* children = pointer(job.child_scratch_area) + span.first_read * job.child_scratch;
    if (together) return {pointer(job.scratch), children};
    const Index for_nodes = span.nodes * job.node_scratch, for_children = span.reads * job.child_scratch;
    if (for_nodes > NEAR_SCRATCH) return {pointer(job.scratch) + blockIdx.x * CHUNK_ROWS * job.node_scratch, children};
    return {near_scratch, for_nodes + for_children > NEAR_SCRATCH ? children : near_scratch + for_nodes};
}

DEVICE void add_splits(const Job& job, const Step& step, int rows, Range own, int splits) {
    fill(step, own, [&](int r, int c) {
        const Real start = step.c.start ? step.c(r, c) : 0;
        return start + ordered_sum({0, splits}, [&](int split) { return split_sums(job, step, rows, split)(r, c); });
    });
}

DEVICE void run_span(const Job& job, const Schedule& plan, int routine, Range all, bool backward, bool together) {
    const int* read_start = section(job, plan.read_start) + all.first;
    const int nodes = all.end - all.first, block = together ? blockIdx.x : 0, blocks = together ? gridDim.x : 1;
    const Span span{routine, all.first, nodes, read_start[0], read_start[nodes] - read_start[0]};
    const Family family{read_start, span.first_read, share(nodes, block, blocks)};
    const Range children = family.children(family.nodes);
    const Routine& code = pointer<const Routine>(job.routines)[routine];
    const int start = backward ? code.backward : code.forward, stop = backward ? code.end : code.backward;
    bool settled = true;  // nothing has been done since the last grid barrier
#pragma unroll 1
    for (int number = start; number < stop; number++) {
        const int slot = (number - start) % STEPS_AT_ONCE;
        if (slot == 0) {
            __syncthreads();
            if ((int)threadIdx.x < least(STEPS_AT_ONCE, stop - number))
                decode(steps[threadIdx.x], job, plan, span, choose_scratch(job, span, together), number + threadIdx.x);
            __syncthreads();
        }
        const Step& step = steps[slot];
        const Range own = step.per_child ? children : family.nodes;
        if (step.barrier) __syncthreads();
        if (!is_product(step.opcode)) {
            const bool busy = threadIdx.x < (Index)(own.end - own.first) * step.width;
            if (busy) run_rows(job, plan, span, step, family, own);
            settled = false;
            continue;
        }
        const int rows = step.per_child ? span.reads : span.nodes;
        if (together && !settled) grid_barrier(job);
        const int splits = run_product(job, step, rows, block, blocks);
        if (together) grid_barrier(job);
        if (splits > 1) add_splits(job, step, rows, own, splits);
        settled = splits == 1;
    }
}

DEVICE void run_task(const Job& job, const Schedule& plan, const int* task, bool backward, bool shared) {
    const int routine = task[0], first = task[1], nodes = task[2] - first;
    const bool together = shared && pointer<const int>(job.spread)[routine] && nodes <= (int)gridDim.x * CHUNK_ROWS;
    const Range own = shared && !together ? share(nodes, blockIdx.x, gridDim.x) : Range{0, nodes};
    const int chunk = together ? nodes : CHUNK_ROWS;
#pragma unroll 1
    for (int row = own.first; row < own.end; row += chunk)
        run_span(job, plan, routine, {first + row, first + least(own.end, row + chunk)}, backward, together);
}

KERNEL(replay, Job, job) {
    if (threadIdx.x < sizeof(Schedule) / sizeof(int))
        reinterpret_cast<int*>(&shared_plan)[threadIdx.x] = section(job, 0)[threadIdx.x];
    __syncthreads();
    const Schedule& plan = shared_plan;
    const bool backward = job.output_errors != 0, shared = plan.lanes == 1;
#pragma unroll 1
    for (int turn = 0; turn < STAGES; turn++) {
        const int* bounds = section(job, plan.task_start) + (backward ? STAGES - 1 - turn : turn) * plan.lanes;
        if (turn > 0 && !shared) grid_barrier(job);
#pragma unroll 1
        for (int lane = shared ? 0 : blockIdx.x; lane < plan.lanes; lane += gridDim.x) {
            const int first = bounds[lane], count = bounds[lane + 1] - first;
#pragma unroll 1
            for (int i = 0; i < count; i++) {
                const int task = first + (backward ? count - 1 - i : i);
                run_task(job, plan, section(job, plan.tasks) + 3 * task, backward, shared);
                if (shared) grid_barrier(job);
            }
        }
    }
}
