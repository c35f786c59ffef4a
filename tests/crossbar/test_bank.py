import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salab import Conv, CrossbarBank, Gemm, SalabError, progress
from tests.oracles import convolutions, direct_conv


@st.composite
def banks(draw):
    rows = draw(st.integers(1, 12))
    return CrossbarBank(rows, draw(st.integers(1, 5)), draw(st.integers(1, rows)))


@given(banks(), convolutions(values=(-1, 1), most=7), st.booleans())
def test_ideal_devices_give_the_integer_convolution(bank, case, zeros):
    x, w, options = case
    if zeros:
        x = x * np.random.default_rng(0).integers(0, 2, x.shape)
    result = bank.conv(x, w, **options)
    np.testing.assert_array_equal(result.output, direct_conv(x, w, **options))
    assert result.cost == bank.cost(Conv.of(x.shape, w.shape, **options))


@given(
    banks(),
    st.sampled_from([(), (3,), (2, 3), (2, 1, 3)]),
    st.integers(1, 30),
    st.sampled_from([((), ()), ((), (1,)), ((), (17,)), ((2,), (7,))]),
)
def test_ideal_devices_give_numpys_product(bank, outer, k, around):
    rng = np.random.default_rng(k)
    a, b = rng.choice([-1, 0, 1], (*outer, k)), rng.choice([-1, 1], (*around[0], k, *around[1]))
    result = bank.matmul(a, b)
    np.testing.assert_array_equal(result.output, (a @ b).astype(np.int32), strict=True)
    assert result.cost == bank.cost(Gemm.of(a.shape, b.shape))


def test_a_long_run_is_exact_and_reports_progress_as_it_goes():
    rng = np.random.default_rng(0)
    x, w = rng.choice([-1.0, 1.0], (3, 30, 20, 21)), rng.choice([-1, 1], (200, 30, 3, 3))
    done = []
    with progress.watch(done.append):
        result = CrossbarBank().conv(x, w, pads=1)
    expected = direct_conv(x, w, pads=(1, 1, 1, 1)).astype(np.float32)
    np.testing.assert_array_equal(result.output, expected, strict=True)
    assert len(done) > 4 and sum(done) == result.cost.macs == 3 * 420 * 270 * 200


def test_the_counts_are_ready_for_json():
    cost = CrossbarBank(4, 2, 2).matmul(np.ones((5, 3)), np.ones((3, 3))).cost
    assert json.loads(json.dumps(cost.as_dict())) == {
        "cycles": 10,
        "macs": 45,
        "utilization": 45 / 160,
        "arrays": 2,
        "fill": 9 / 16,
        "column_reads": 30,
        "sense_levels": 3,
    }


def test_a_short_array_is_read_whole_by_default():
    bank = CrossbarBank(8, 5)
    assert (bank.segment_rows, bank.vector_lanes, bank.unit) == (8, 5, "crossbar")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: bank.matmul([[0.5]], [[1]]), r"A holds 0.5, .* inputs must be \+1, -1 or 0"),
        (lambda bank: bank.matmul([[1]], [[0]]), r"B holds 0, .* weights must be \+1 or -1"),
        (lambda bank: bank.matmul([[np.nan]], [[1]]), "A holds nan"),
        (lambda bank: bank.matmul(np.uint8([[255]]), [[1]]), "A holds 255"),
        (lambda bank: bank.conv([[[257]]], [[[1]]]), r"x holds 257, .*numpy.where\(x > 0"),
        (lambda bank: bank.conv([[[1]]], [[[0.99]]]), "w holds 0.99,"),
        (lambda bank: bank.matmul([[1, 1]], [[1, 1]]), "Cannot multiply"),
        (lambda bank: bank.program([[1]] * 3, groups=2), "must divide the 3 kernels"),
        (lambda bank: bank.program([[1]]).read(np.ones((1, 1, 1)), 1), "step is 1, .* 0..0"),
        (lambda bank: bank.program([[1, 1]]).read([[[1]]], 0), r"\(1, 1, 1\), .* \(1, any, 2\)"),
        (lambda bank: bank.program([[1]]).read([[1]], 0), r"shape \(1, 1\), .*\[\[patch\]\]"),
        (lambda bank: bank.program([[1]]).read([[[0.5]]], 0), "patches holds 0.5"),
        (lambda bank: bank.cost("model.onnx"), "must be a salab.Gemm or a salab.Conv"),
        (lambda _: CrossbarBank(64, 64, 65), "segment_rows is 65, .* taller than the array"),
        (lambda _: CrossbarBank(0, 64), "rows is 0"),
        (lambda _: CrossbarBank(faults={"spread": 1}), "must be a salab.crossbar.Faults"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(SalabError, match=message):
        call(CrossbarBank())
