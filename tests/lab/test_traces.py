import pytest

from moorage.lab.traces import TraceError, TraceNode, TracePod, read_nodes, read_pods

PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,scheduled_time
train,12000,4096,2,1000,A|B|B,LS,7
serve,500,0,1,250,,BE,
"""
EXPECTED = [
    TracePod(
        "train", 12000, 2**32, 2, 1000, ("A", "B"), "ls", queue="root.ls", namespace="ls", application="train"
    ),
    TracePod("serve", 500, 0, 1, 250, (), "be", queue="root.be", namespace="be", application="serve"),
]


def saved(tmp_path, content):
    path = tmp_path / "trace.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(PODS, id="clean"),
        pytest.param(PODS.encode("utf-8-sig"), id="byte order mark"),
        pytest.param(PODS.replace(",", "\t").encode("utf-16"), id="UTF-16 with tabs"),
        pytest.param(PODS.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(PODS.replace(",", ";"), id="semicolons"),
        pytest.param(PODS.replace(",", " , "), id="padding"),
        pytest.param(PODS.replace("name,cpu_milli", '"Name",CPU Milli'), id="header as typed"),
        pytest.param(("Pods, été\n\n" + PODS).encode("cp1252"), id="title rows"),
        pytest.param(PODS.replace("\n", "\n\n,,,\n"), id="blank rows"),
        pytest.param(PODS + "Total,12500,4096,3,1250,,,\n", id="total row"),
        pytest.param(PODS.replace("12000", "1.2E+04").replace("4096", "4096.0"), id="numbers as floats"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_pods(saved(tmp_path, content)).rows == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\n" + PODS.replace("500", "lots"), "line 5: cpu_milli is 'lots'"),
        (PODS.replace("500", "-500"), "line 3: cpu_milli is '-500'"),
        (PODS.replace("12000", "12.000"), "line 2: cpu_milli is '12.000'"),
        (PODS.replace("12000", "12,000"), "line 2: the header has 8 fields and this row has 9"),
        (PODS.replace("serve", "train"), "line 3: 'train' is on line 2 too"),
        (PODS.replace("train", '"train'), "line 2: unexpected end of data"),
        (PODS + "short,1\n", "line 4: the header has 8 fields and this row has 2"),
        (PODS.replace("num_gpu", "cards"), "needs this column too: num_gpu$"),
        (PODS.replace("cpu_milli", "vcores"), "no header row with these columns: cpu or cpu_milli$"),
        (PODS.splitlines()[0], "no rows below its header"),
    ],
)
def test_a_bad_file_is_refused_with_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(TraceError, match=message):
        read_pods(saved(tmp_path, content))


def test_columns_may_come_in_any_order(tmp_path):
    path = saved(tmp_path, "model,gpu,sn,memory_mib,cpu_milli\nA,8,n1,1024,4000\n")

    assert read_nodes(path).rows == [TraceNode("n1", 4000, 2**30, 8, "A")]


def test_the_whole_alibaba_trace_is_read(data):
    nodes = read_nodes(data / "alibaba-gpu-2023/openb_node_list_all_node.csv").rows
    pods = read_pods(data / "alibaba-gpu-2023/openb_pod_list_gpuspec33.csv").rows

    assert (len(nodes), sum(node.gpus for node in nodes)) == (1523, 6212)
    assert (len(pods), sum(bool(pod.gpu_models) for pod in pods)) == (8152, 2388)
