import torch

from mm_attr.attributes.training.matcher.ridge import PENALTY, fit_ridge
from mm_attr.attributes.training.matcher.weights import candidates


def test_held_out_rows_are_those_of_a_fit_that_never_saw_their_group():
    points = torch.randn(30, 4, generator=torch.Generator().manual_seed(0))
    kernel, groups = (-torch.cdist(points, points)).exp(), torch.arange(30) ** 2 // 45
    known = torch.arange(30)[torch.arange(30) % 4 > 0]
    targets = torch.eye(3)[known % 3]
    _, held_out = fit_ridge(kernel[:, known], known, targets, groups)
    for row in range(30):
        rest = groups[known] != groups[row]
        system = kernel[known[rest]][:, known[rest]] + PENALTY * torch.eye(int(rest.sum()))
        expected = kernel[row, known[rest]] @ torch.linalg.solve(system, targets[rest])
        torch.testing.assert_close(held_out[row], expected, atol=1e-4, rtol=0)


def test_candidates_are_the_best_values_and_stand_for_all_the_others():
    merits = torch.randn(5, 1000, generator=torch.Generator().manual_seed(0))
    chosen, stands_for = candidates(merits, 10)
    assert torch.equal(chosen[:, :10], merits.topk(10).indices)
    assert all(len(set(row)) == 20 for row in chosen.tolist())
    assert stands_for.sum(dim=1).tolist() == [1000] * 5
