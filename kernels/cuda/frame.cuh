// Turn an operand into the rows that it stands for.
#include "common.cuh"

// Consecutive rows of one routine, and their reads.
struct Span {
    int routine, first, nodes, first_read, reads;
};

struct Scratch {
    Real *nodes, *children;
};

DEVICE const int* section(const Job& job, int position) { return pointer<const int>(job.schedule) + position; }

DEVICE Rows locate_kept(const Job& job, const Schedule& plan, const Span& span, const Operand& operand) {
    const int *rows = section(job, plan.routine_start), *reads = section(job, plan.routine_reads);
    const Routine* routines = pointer<const Routine>(job.routines);
    Index start = 0;
    int r = 0;
#pragma unroll 1
    for (; r < span.routine; r++)
        start += (rows[r + 1] - rows[r]) * routines[r].kept + (reads[r + 1] - reads[r]) * routines[r].child_kept;
    if (operand.space == Space::KEPT) {
        start += operand.column * (rows[r + 1] - rows[r]) + (span.first - rows[r]) * operand.stride;
    } else {
        start += (rows[r + 1] - rows[r]) * routines[r].kept;
        start += operand.column * (reads[r + 1] - reads[r]) + (span.first_read - reads[r]) * operand.stride;
    }
    return {pointer(job.kept) + start + operand.shift, (int)operand.stride};
}

// Row 0 of the result is the span's first row, or its first child. An absent operand starts at null.
DEVICE Rows locate(const Job& job, const Schedule& plan, const Span& span, const Operand& operand, Scratch scratch) {
    Real* start;
    switch (operand.space) {
        case Space::NONE: return {nullptr, 0};
        case Space::KEPT:
        case Space::CHILD_KEPT: return locate_kept(job, plan, span, operand);
        case Space::SCRATCH: start = scratch.nodes + operand.column * span.nodes; break;
        case Space::CHILD_SCRATCH: start = scratch.children + operand.column * span.reads; break;
        case Space::STATES: start = pointer(job.states) + span.first * operand.stride; break;
        case Space::MESSAGES: start = pointer(job.messages) + span.first_read * job.state_stride; break;
        case Space::INPUT_ERRORS: start = pointer(job.input_errors) + span.first * operand.stride; break;
        default: start = pointer(job.packed);
    }
    return {start + operand.shift, (int)operand.stride};
}
