// A step is an instruction decoded for one span. A block decodes many at once, a thread for each, into shared
// memory, so a level waits once for the program and not once for every instruction.
#include "frame.cuh"

struct Step {
    Rows out, a, b, c;
    const Real* panels;  // or the table of READ_TABLE
    int opcode, per_child, barrier, width, depth, index;
    int features;             // the length of a product's sums
    int row_jump, column_jump;  // THREADS numbers further on
};

DEVICE bool is_product(int opcode) {
    return opcode == Opcode::LINEAR || opcode == Opcode::LINEAR_TRANSPOSED || opcode == Opcode::QUADRATIC ||
           opcode == Opcode::QUADRATIC_SLOPE;
}

DEVICE void decode(Step& step, const Job& job, const Schedule& plan, const Span& span, Scratch scratch, int number) {
    const Instruction& given = pointer<const Instruction>(job.instructions)[number];
    const int opcode = given.opcode, width = given.width;
    step.opcode = opcode, step.per_child = given.per_child, step.barrier = pointer<const int>(job.barriers)[number];
    step.width = width, step.depth = given.depth, step.index = given.index;
    step.row_jump = THREADS / width, step.column_jump = THREADS % width;
    step.out = locate(job, plan, span, given.out, scratch);
    step.a = locate(job, plan, span, given.a, scratch);
    step.b = locate(job, plan, span, given.b, scratch);
    step.c = locate(job, plan, span, given.c, scratch);
    if (is_product(opcode)) {
        const Place& place = pointer<const Place>(job.places)[given.index];
        const bool plain = opcode == Opcode::LINEAR || opcode == Opcode::QUADRATIC;
        step.panels = pointer(job.packed) + (plain ? place.panels : place.transposed_panels);
        step.features = plain ? place.features : opcode == Opcode::QUADRATIC_SLOPE ? given.depth * width : given.depth;
    }
    if (opcode == Opcode::READ_TABLE) step.panels = pointer(pointer<const Place>(job.places)[given.index].source);
}
