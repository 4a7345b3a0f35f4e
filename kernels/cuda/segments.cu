// Row targets[s] of `out` takes in the rows listed[starts[s]:starts[s + 1]] of `values`.
#include "common.cuh"

KERNEL(combine_rows, Segments, job) {
    const int *starts = pointer<const int>(job.starts), *listed = pointer<const int>(job.listed);
    const Rows out{pointer(job.out), (int)job.width}, values{pointer(job.values), (int)job.width};
    across_grid(job.count, job.width, [&](int s, int c) {
        const auto value = [&](int k) { return values(listed[k], c); };
        const Real found = sum_or_max(!job.largest, {starts[s], starts[s + 1]}, value);
        Real& total = out(pointer<const int>(job.targets)[s], c);
        total = job.largest ? maximum(total, found) : total + found;
    });
}
