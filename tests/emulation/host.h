// Runs CUDA kernels on the host, for tests. Each thread is a fibre, and all run on the calling thread.
//
// The order is chosen to expose a missing barrier. Between two barriers a block's threads run one after another, in
// an order that changes every time. A block runs on until it waits for the grid. Shared memory starts as NaN.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <vector>

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// All shared variables lie in one section, which is saved and restored as blocks take turns.
#define __shared__ static __attribute__((section("block_shared")))
#define __syncthreads() host::pause(__LINE__)
#define __nanosleep(time) host::pause(host::SPINNING)
#define __threadfence()

extern char __start_block_shared[], __stop_block_shared[];

struct Dimensions {
    unsigned x, y;
};
static Dimensions threadIdx, blockIdx, gridDim;

static unsigned long long atomicAdd(unsigned long long* place, unsigned long long value) {
    return (*place += value) - value;
}

namespace host {

enum { READY = 0, SPINNING = -1, FINISHED = -2 };  // any other state is the line of a barrier
enum { SUCCESS, WRONG_RECORD, DIVERGENT_BARRIER, DEADLOCK };
constexpr size_t STACK_BYTES = 64 << 10;

struct Fibre {
    void* registers[5];
    int state;
};

struct Block {
    Dimensions index;
    std::vector<Fibre> fibres;
    std::vector<char> shared;
    bool finished;
};

static std::vector<Block> blocks;
static Fibre scheduler, *running;
static void (*body)();
static unsigned long long noise = 1;

static unsigned draw() { return (noise = noise * 6364136223846793005ull + 1442695040888963407ull) >> 33; }

// swapcontext makes a system call, so it only starts each fibre.
__attribute__((noinline, no_sanitize_address)) static void jump(Fibre* to) { __builtin_longjmp(to->registers, 1); }

__attribute__((noinline, no_sanitize_address)) static void switch_to(Fibre* from, Fibre* to) {
    if (!__builtin_setjmp(from->registers)) jump(to);
}

static void pause(int state) {
    running->state = state;
    switch_to(running, &scheduler);
}

static void serve() {
    for (;; body()) pause(FINISHED);
}

__attribute__((noinline, no_sanitize_address)) static void start(Fibre* fibre) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, serve, 0);
    running = fibre;
    if (!__builtin_setjmp(scheduler.registers)) setcontext(&context);
}

static void prepare(size_t slot, Dimensions index, unsigned threads) {
    if (slot == blocks.size()) {
        blocks.emplace_back().fibres.resize(threads);
        for (Fibre& fibre : blocks[slot].fibres) start(&fibre);
    }
    Block& block = blocks[slot];
    block.index = index, block.finished = false;
    block.shared.assign(__stop_block_shared - __start_block_shared, -1);
    for (Fibre& fibre : block.fibres) fibre.state = READY;
}

// Runs a block until it ends or spins. Returns the barriers that it passed, or -1 if its threads disagree on one.
static int advance(Block& block) {
    const unsigned threads = block.fibres.size();
    blockIdx = block.index;
    memcpy(__start_block_shared, block.shared.data(), block.shared.size());
    for (int passed = 0;; passed++) {
        bool spinning = false;
        const unsigned first = draw(), jump = draw() | 1;  // the number of threads is a power of two
        for (unsigned i = 0; i < threads; i++) {
            threadIdx.x = (first + i * jump) & (threads - 1);
            running = &block.fibres[threadIdx.x];
            if (running->state == READY || running->state == SPINNING) switch_to(&scheduler, running);
            spinning |= running->state == SPINNING;
        }
        if (spinning) {
            memcpy(block.shared.data(), __start_block_shared, block.shared.size());
            return passed;
        }
        const int state = block.fibres[0].state;
        for (Fibre& fibre : block.fibres) {
            if (fibre.state != state) return -1;
            fibre.state = READY;
        }
        if ((block.finished = state == FINISHED)) return passed + 1;
    }
}

static int run_resident(unsigned count) {
    for (unsigned left = count; left;) {
        int progress = 0;
        const unsigned first = draw() % count;
        for (unsigned i = 0; i < count; i++) {
            Block& block = blocks[(first + i) % count];
            if (block.finished) continue;
            const int passed = advance(block);
            if (passed < 0) return DIVERGENT_BARRIER;
            progress += passed, left -= block.finished;
        }
        if (!progress) return DEADLOCK;
    }
    return SUCCESS;
}

template <class Record>
int launch(void (*kernel)(Record), const void* bytes, size_t size, Dimensions grid, unsigned threads, bool together) {
    if (size != sizeof(Record)) return WRONG_RECORD;
    static Record record;
    static void (*current)(Record);
    memcpy(&record, bytes, size);
    current = kernel, gridDim = grid, body = [] { current(record); };
    const unsigned count = grid.x * grid.y, resident = together ? count : 1, first = draw() % count;
    for (unsigned done = 0; done < count; done += resident) {
        for (unsigned slot = 0; slot < resident; slot++) {
            const unsigned number = (first + done + slot) % count;
            prepare(slot, {number % grid.x, number / grid.x}, threads);
        }
        if (const int failure = run_resident(resident)) {
            blocks.clear();  // their fibres are stuck inside the kernel
            return failure;
        }
    }
    return SUCCESS;
}

}  // namespace host

#define EXPORT(name)                                                                                        \
    extern "C" int launch_##name(const void* record, size_t size, unsigned x, unsigned y, unsigned threads, \
                                 int together) {                                                            \
        return host::launch(name, record, size, {x, y}, threads, together);                                 \
    }
