// The instructions in which a node needs only itself and its children. One block runs them on the rows it owns.
#include "step.cuh"

constexpr int IN_FLIGHT = 4;  // numbers that a thread loads before it stores any

// Deals a step's numbers out to the threads in turn. barriers.py relies on this order.
struct Cursor {
    int row, column;
    const int end, width, row_jump, column_jump;

    DEVICE Cursor(const Step& step, Range rows)
        : row(rows.first + threadIdx.x / step.width), column(threadIdx.x % step.width), end(rows.end),
          width(step.width), row_jump(step.row_jump), column_jump(step.column_jump) {}

    DEVICE bool inside() const { return row < end; }

    DEVICE void advance() {
        row += row_jump, column += column_jump;
        if (column >= width) row++, column -= width;
    }
};

// out(row, column) = value(row, column)
template <int AT_ONCE = 1, class Value>
DEVICE void fill(const Step& step, Range rows, Value value) {
    const Rows out = step.out;
#pragma unroll 1
    for (Cursor at(step, rows); at.inside();) {
        Real values[AT_ONCE], *places[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++, at.advance()) {
            places[i] = at.inside() ? &out(at.row, at.column) : nullptr;
            values[i] = at.inside() ? value(at.row, at.column) : 0;
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (places[i]) *places[i] = values[i];
    }
}

DEVICE Real formula(int opcode, Real a, Real b, Real c) {
    switch (opcode) {
        case Opcode::ADD: return a + b;
        case Opcode::SUBTRACT: return a - b;
        case Opcode::MULTIPLY: return a * b;
        case Opcode::DIVIDE: return a / b;
        case Opcode::NEGATE: return -a;
        case Opcode::MULTIPLY_ADD: return c + a * b;
        case Opcode::MULTIPLY_SUBTRACT: return c - a * b;
        case Opcode::SQUASHED_SLOPE: return a * (c - b * b);
        case Opcode::MAXIMUM: return maximum(a, b);
        case Opcode::GREATER: return a > b;
        case Opcode::EQUAL: return a == b;
        case Opcode::WHERE: return a != 0 ? b : c;
        case Opcode::ABSOLUTE: return fabs(a);
        case Opcode::SQRT: return sqrt(a);
        case Opcode::EXP: return exp(a);
        case Opcode::TANH: return tanh(a);
        case Opcode::SIGMOID: return 1 / (1 + exp(-a));
        case Opcode::LOG: return log(a);
        case Opcode::COPY:
        default: return a;
    }
}

DEVICE void elementwise(const Step& step, Range rows) {
    const Rows out = step.out, a = step.a, b = step.b, c = step.c;
    const int opcode = step.opcode;
#pragma unroll 1
    for (Cursor at(step, rows); at.inside();) {
        Real as[IN_FLIGHT], bs[IN_FLIGHT], cs[IN_FLIGHT], *places[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++, at.advance()) {
            places[i] = at.inside() ? &out(at.row, at.column) : nullptr;
            as[i] = at.inside() ? a(at.row, at.column) : 0;
            bs[i] = at.inside() && b.start ? b(at.row, at.column) : 0;
            cs[i] = at.inside() && c.start ? c(at.row, at.column) : 0;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (places[i]) *places[i] = formula(opcode, as[i], bs[i], cs[i]);
    }
}

// The hash of kernels/noise.py.
DEVICE unsigned mix(unsigned key, unsigned value) {
    unsigned bits = key + value * 0x9E3779B9u;
    bits = (bits ^ bits >> 16) * 0x85EBCA6Bu;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35u;
    return bits ^ bits >> 16;
}

// Which of a span's rows are children of which.
struct Family {
    const int* read_start;
    int first_read;
    Range nodes;

    DEVICE Range children(Range of) const {
        return {read_start[of.first] - first_read, read_start[of.end] - first_read};
    }

    DEVICE Range children(int node) const { return children({node, node + 1}); }

    DEVICE int parent(int child) const {
        int low = nodes.first, high = nodes.end;
#pragma unroll 1
        while (high - low > 1) {
            int middle = (low + high) / 2;
            (read_start[middle] - first_read <= child ? low : high) = middle;
        }
        return low;
    }
};

DEVICE void read_rows(const Step& step, Range rows, Index address, Index stride, const int* chosen) {
    const Rows table{pointer(address) + step.depth, (int)stride};
    fill<IN_FLIGHT>(step, rows, [&](int r, int c) { return chosen[r] < 0 ? 0 : table(chosen[r], c); });
}

DEVICE void run_rows(const Job& job, const Schedule& plan, const Span& span, const Step& step, Family family,
                     Range rows) {
    const int opcode = step.opcode, depth = step.depth, index = step.index;
    if (opcode <= Opcode::LOG) return elementwise(step, rows);
    const bool per_child = step.per_child;
    const Rows a = step.a;
    const int* input = section(job, plan.input) + span.first;
    switch (opcode) {
        case Opcode::REPEAT: return fill(step, rows, [&](int r, int) { return a(r, 0); });
        case Opcode::SUM:
        case Opcode::MAX:
            return fill(step, rows, [&](int r, int) {
                return sum_or_max(opcode == Opcode::SUM, {0, depth}, [&](int k) { return a(r, k); });
            });
        case Opcode::READ_INPUT: return read_rows(step, rows, job.inputs, job.input_width, input);
        case Opcode::READ_TARGET: return read_rows(step, rows, job.targets, job.target_width, input);
        case Opcode::READ_SEED: return read_rows(step, rows, job.output_errors, job.output_width, input);
        case Opcode::WRITE_OUTPUT: {
            const Rows output{pointer(job.output), (int)job.output_width};
#pragma unroll 1
            for (Cursor at(step, rows); at.inside(); at.advance())
                output(input[at.row], at.column) = a(at.row, at.column);
            return;
        }
        case Opcode::READ_CHILD: {
            const Rows states{pointer(job.states) + depth, (int)job.state_stride};
            const int* source = section(job, plan.source);
            return fill<IN_FLIGHT>(step, rows, [&](int r, int c) {
                return states(source[per_child ? span.first_read + r : family.read_start[r] + index], c);
            });
        }
        case Opcode::READ_TABLE: {
            const int *node = section(job, plan.node) + span.first, *categories = pointer<const int>(job.categories);
            return fill<IN_FLIGHT>(step, rows, [&](int r, int c) {
                const Index category = categories[node[r]];
                return category < 0 ? 0 : step.panels[category * step.width + c];
            });
        }
        case Opcode::READ_MESSAGES: {
            const Rows messages{pointer(job.messages) + depth, (int)job.state_stride};
            const int *start = section(job, plan.message_start) + span.first, *listed = section(job, plan.messages);
            return fill(step, rows, [&](int r, int c) {
                return ordered_sum({start[r], start[r + 1]}, [&](int k) { return messages(listed[k], c); });
            });
        }
        case Opcode::DROPOUT: {
            const int* node = section(job, plan.node) + span.first;
            const unsigned stream = mix(job.seed, index), before = job.seed >> 32;
            return fill<IN_FLIGHT>(step, rows, [&](int r, int c) {
                const int own = per_child ? family.parent(r) : r;
                const int child = per_child ? r - family.children(own).first : 0;
                const Real value = a(r, c);
                return (int)(mix(mix(mix(stream, node[own] + before), child), c) >> 8) >= depth ? value : 0;
            });
        }
        case Opcode::SPREAD: return fill(step, rows, [&](int r, int c) { return a(family.parent(r), c); });
        case Opcode::SUM_CHILDREN:
        case Opcode::MAX_CHILDREN:
            return fill(step, rows, [&](int r, int c) {
                return sum_or_max(opcode == Opcode::SUM_CHILDREN, family.children(r), [&](int k) { return a(k, c); });
            });
        case Opcode::MATMUL:
        case Opcode::MATMUL_TRANSPOSED: {
            const Rows b = step.b;
            const int down = opcode == Opcode::MATMUL ? depth : 1;
            const int along = opcode == Opcode::MATMUL ? 1 : step.width / index;
            return fill(step, rows, [&](int r, int c) {
                const Real *left = &a(r, c / index * down), *right = &b(r, c % index);
                return ordered_sum({0, depth}, [&](int k) { return left[k * along] * right[k * index]; });
            });
        }
        case Opcode::TRANSPOSE: {
            const int height = step.width / index;
            return fill<IN_FLIGHT>(step, rows, [&](int r, int c) { return a(r, c % index * height + c / index); });
        }
    }
}
