"""The gated cell of the QCD-aware recursive network (Louppe, Cho, Becot and Cranmer, 2017)."""

from ..autodiff import Tensor, concat, relu, sigmoid, softmax
from ..structure.cell import Seed
from .simple import SimpleRecNN


class GatedRecNN(SimpleRecNN):
    """Reset gates r filter v = [h_L; h_R; u] into a candidate. Update gates z then mix that, h_L, h_R and u."""

    def __init__(self, dim: int, input_dim: int | None = None, rng: Seed = None) -> None:
        super().__init__(dim, input_dim, rng)
        self.W_h = self.weight(dim, 3 * dim)  # plain noise, as here the gates carry the children upwards
        self.W_r, self.b_r = self.weight(3 * dim, 3 * dim), self.weight(3 * dim)
        self.W_z, self.b_z = self.weight(4 * dim, 4 * dim), self.weight(4 * dim)

    def binary(self, left: Tensor, right: Tensor, x: Tensor) -> Tensor:
        v = concat(left, right, self.leaf(x))
        r = sigmoid(self.W_r @ v + self.b_r)
        choices = concat(relu(self.W_h @ (r * v) + self.b_h), v)
        z = softmax((self.W_z @ choices + self.b_z).reshape(4, self.dim), axis=0)
        return (z * choices.reshape(4, self.dim)).sum(0)
