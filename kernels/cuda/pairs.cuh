// x'Vx sees only V's symmetric part, so it is a matrix product with the pairs x[i] x[j], i <= j.
//
// The triangle of pairs is folded into a rectangle of m + 1 columns: row p holds the pairs of i = p, then those of
// i = m - 1 - p. For odd m the middle row thus holds its pairs twice, and the second copy has a weight of zero.
#include "common.cuh"

struct Pair {
    int i, j;
};

DEVICE Pair pair_at(int number, int m) {
    int p = number / (m + 1), column = number - p * (m + 1);
    return column < m - p ? Pair{p, p + column} : Pair{m - 1 - p, column - 1};
}

DEVICE int pair_number(int i, int j, int m) {
    return 2 * i < m ? i * (m + 1) + j - i : (m - 1 - i) * (m + 1) + j + 1;
}
