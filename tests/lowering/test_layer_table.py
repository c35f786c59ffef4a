"""Layer tables, clean and as people save them."""

import pytest

import salab
from salab import Conv, Gemm, SalabError

HEAD = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,"  # noqa: E501
CLEAN = f"{HEAD}\nConv1,224,200,7,5,3,64,2,\nFC,1,1,1,1,512,1000,1,\n"
WORK = [Conv(3, 64, (224, 200), (7, 5), strides=2), Conv(512, 1000, (1, 1), (1, 1))]


@pytest.fixture
def table(tmp_path):
    def lower(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return salab.lower(tmp_path / "t.csv", **options)

    return lower


def works(network):
    return [layer.work for layer in network.layers]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ,\xa0"),
        CLEAN.replace(",\n", "\n"),
        CLEAN.replace(",\n", ",,,110,note\n"),
        CLEAN.replace(",\n", " # stride 2, 3, 4\n"),
        CLEAN.replace("\n", "\n\n,,,,\n# 1,2,3\nA title,\n"),
        CLEAN.replace("224,", '"224.0",'),
        CLEAN.replace("IFMAP Width", "IFMAP Height").replace("Channels", "Chanels"),
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.removeprefix(HEAD),
        "My networks, autumn, 2026\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("FC,", f"{HEAD}\nFC,"),
        CLEAN.replace("Conv1", "FC"),
        CLEAN.replace("Conv1", ""),
        CLEAN + "Total,225,201,8,6,515,1064,3",
    ],
)
def test_every_spelling_gives_the_same_layers(table, text):
    assert works(table(text)) == WORK


@pytest.mark.parametrize(
    "text", ["a,2,3,4", "Layer,M,N,K,\na,2,3,4,", "layer;m;n;k;v;w;x;y\na;2;3;4;5;6;7;8"]
)
def test_a_gemm_row_gives_n_before_k(table, text):
    assert works(table(text)) == [Gemm(m=2, k=4, n=3)]


def test_a_batch_column_and_a_batch_size_multiply(table):
    text = f"{HEAD} Batch Size\nc,8,8,3,3,1,4,1,5\nLayer,M,N,K,batch\ng,2,3,4,5"
    assert [work.gemm.m for work in works(table(text))] == [180, 10]
    assert [work.gemm.m for work in works(table(text, dims={"batch": 2}))] == [360, 20]


def test_sparsity_is_reported_as_not_modelled(table):
    assert table("Layer,M,N,K,Sparsity\na,3,5,16,1:1").notes == ()
    assert "not modelled" in table("Layer,M,N,K,Sparsity\na,3,5,16,2:4").notes[0]


def test_a_header_in_another_order_is_pointed_out(table):
    assert "read as M, N, K" in table("Layer,M,K,N\na,3,5,16").notes[0]


def test_dp_is_one_single_channel_layer_a_channel(table):
    array = salab.SystolicArray(8, 8)
    depthwise, single = table("a_DP,6,6,3,3,4,1,1\nb,6,6,3,3,1,1,1").cost(array).as_dict()["layers"]
    assert depthwise["gemms"] == [{"batch": 4, "m": 16, "k": 9, "n": 1}]
    assert depthwise["counts"]["scalesim"] == 4 * single["counts"]["scalesim"]


def test_only_the_scalesim_count_rounds_the_output_up(table):
    network, array = table("Conv1,224,224,7,7,3,64,2"), salab.SystolicArray(32, 32)
    (layer,) = network.cost(array).as_dict()["layers"]
    for report in (network.cost(array), network.run(array, check=False).report):
        assert report.layers[0].cost.counts == layer["counts"]
    assert layer["gemms"][0]["m"] == 109**2
    assert layer["counts"]["scalesim"] == 5 * 2 * (2 * 32 + 32 + 110**2 - 2) - 1


def test_rows_of_one_name_keep_their_own_operands(table):
    run = table("fc,4,4,4\nfc,4,4,4").run(salab.SystolicArray(), keep=True)
    assert list(run.tensors) == ["fc", "fc (2)"]
    assert len({each.tobytes() for tensors in run.tensors.values() for each in tensors}) == 6


def test_a_table_simulates_on_seeded_values(table):
    network, array = table("a_DP,6,7,3,2,4,2,2\nLayer,M,N,K\nb,5,6,7"), salab.SystolicArray(4, 4)
    report = network.run(array).report
    assert report.cycles == network.cost(array).cycles and report.total["worst_error"] < 1e-6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEAD}\n\nlstm, 1, B, 1, 1, H, H, 1,", "line 3: width is 'B'"),
        (f"{CLEAN}lstm,A,B,C,D,E,F,G", "line 4: height is 'A'"),
        (f"{CLEAN}x,y,8,8,3,3,1,4,1", "line 4: height is 'y'.*shifted"),
        (f"{CLEAN},,8,8,3,3,1,4,1", "line 4: height is ''.*shifted"),
        (f"{CLEAN}x,8,8,3", "line 4: .*shifted"),
        ("a,8,8,3,3,1,4,1\nb,8,8,3", "line 2: .*shifted"),
        ("a,8,8,3,3,1,4", "line 1: .*shifted"),
        ("Layer,M,N,K\na,8,8,3,3,1,4,1", "line 2: .*shifted"),
        ("Layer,M,N,K\na,8,8", "line 2: .*shifted"),
        ("Layer,M,N,K\na,1,024,8,8", "line 2: N is '024'"),
        ("Layer;M;N;K\na;1.000;8;8", "line 2: M is '1.000'"),
        ("a,4,0,4", "line 1: N is 0"),
        ("a,2,2,3,3,1,1,1", "line 1: The kernel spans"),
        (HEAD, "holds no layers"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_broken_row_gets_its_line_and_cause(table, text, message):
    with pytest.raises(SalabError, match=rf"t\.csv: .*{message}"):
        table(text)
