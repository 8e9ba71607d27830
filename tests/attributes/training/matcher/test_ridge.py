import torch

from mm_attr.attributes.training.matcher.ridge import PENALTY, families, fit_ridge
from mm_attr.attributes.training.matcher.weights import candidates


def test_held_out_rows_are_those_of_a_fit_that_never_saw_their_group():
    points = torch.randn(30, 4, generator=torch.Generator().manual_seed(0))
    kernel, groups = (-torch.cdist(points, points)).exp(), torch.arange(30) ** 2 // 45
    known = torch.arange(30)[torch.arange(30) % 4 > 0]
    targets = torch.eye(3)[known % 3]
    tied = (groups[:, None] == groups) | (kernel > 0.4)  # which is no partition
    ridge = fit_ridge(kernel[:, known], known, targets, families(tied))
    for found, left_out in ((ridge.without_family, tied), (ridge.without_row, torch.eye(30) > 0)):
        for row in range(30):
            rest = known[~left_out[row, known]]
            system = kernel[rest][:, rest] + PENALTY * torch.eye(len(rest))
            expected = kernel[row, rest] @ torch.linalg.solve(system, torch.eye(3)[rest % 3])
            torch.testing.assert_close(found[row], expected, atol=1e-4, rtol=0)


def test_candidates_are_the_best_values_and_stand_for_all_the_others():
    merits = torch.randn(5, 1000, generator=torch.Generator().manual_seed(0))
    chosen, stands_for = candidates(merits, 10)
    assert torch.equal(chosen[:, :10], merits.topk(10).indices)
    assert all(len(set(row)) == 20 for row in chosen.tolist())
    assert stands_for.sum(dim=1).tolist() == [1000] * 5
