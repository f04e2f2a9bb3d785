"""A graph, as people save it, gives the same prior as a clean one or a message that names the cause."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

import nodecast as nc
from nodecast.readers.graph import read_graph

NODES = ("Vas", "Győr", "Pest", "Zala", "Fejér")
PAIRS = [("Vas", "Győr"), ("Győr", "Pest"), ("Zala", "Vas")]
GRAPH = nx.DiGraph(PAIRS)
MATRIX = pd.DataFrame(0, NODES, NODES).add(nx.to_pandas_adjacency(GRAPH), fill_value=0).loc[list(NODES), list(NODES)]
TABLE = pd.DataFrame(PAIRS, columns=["source", "target"])


def understood(graph, nodes=NODES):
    """The believed pairs and those ruled out, by name."""
    order = sorted(nodes)
    prior = read_graph(graph, nodes, order)
    return [{(order[source], order[target]) for source, target in part} for part in (prior.believed, prior.ruled_out)]


@pytest.mark.parametrize(
    "graph",
    [
        GRAPH,
        nx.MultiDiGraph(PAIRS + PAIRS),
        PAIRS,
        [(*pair, -0.5) for pair in PAIRS],
        {"Vas": ["Győr"], "Győr": ["Pest", "Győr"], "Zala": {"Vas"}},
        TABLE,
        TABLE[["target", "source"]],
        TABLE.to_numpy(),
        MATRIX,
        MATRIX.iloc[::-1],
        MATRIX.to_numpy(),
        MATRIX.to_numpy().tolist(),
        MATRIX.to_numpy() > 0,
        scipy.sparse.csr_array(MATRIX.to_numpy()),
        nx.from_numpy_array(MATRIX.to_numpy(), create_using=nx.DiGraph),
        np.array([[0, 1], [1, 2], [3, 0]]),
        np.array([[0, 1, 3, 0], [1, 2, 0, 0]]),
    ],
    ids=lambda graph: type(graph).__name__,
)
def test_objects(graph):
    assert understood(graph) == [set(PAIRS), set()]


@pytest.mark.parametrize(
    "text",
    [
        "Vas,Győr\rGyőr,Pest\rZala,Vas\r",
        "\ufefffrom;to;km\r\nVAS;győr;0\r\n Győr ; Pest;1,5\r\nZala;Vas;7\r\n;;\r\n",
        "# roads\nVas Győr {}\nGyőr Pest {'weight': 2.5, 'kind': 'rail'}\nZala Vas {}\n",
        "name_1,name_2,id_1,id_2\nVas,Győr,0,1\nVas,Vas,0,0\nGyőr,Pest,1,2\nZala,Vas,3,0\n",
        "Vas\tactivates\tGyőr\nGyőr\tinhibits\tPest\nZala\tactivates\tVas\n",
        "source,target,weight,stability\nVas,Győr,1,1\nGyőr,Pest,-1,0.9\nZala,Vas,1,0.8\nPest,Vas,0.1,0.2\n",
        TABLE.to_csv(),
        MATRIX.to_csv(),
        MATRIX.to_csv(index_label="county"),
        MATRIX.to_csv(index=False),
        MATRIX.to_csv(sep=" ", index_label=False, quoting=2),
        (MATRIX / 2).to_csv(sep=";", decimal=","),
        MATRIX.to_csv(sep=" ", header=False, index=False),
        MATRIX.replace(0, np.nan).to_csv(),
        pd.DataFrame(MATRIX.to_numpy()).to_csv(),
        pd.DataFrame(MATRIX.to_numpy()).to_csv(index=False),
    ],
    ids=range(16),
)
def test_text(text, tmp_path):
    (tmp_path / "graph.txt").write_bytes(text.encode())
    assert understood(tmp_path / "graph.txt") == [set(PAIRS), set()]


WRITERS = {
    "graphml": lambda path: nx.write_graphml(GRAPH, path),
    "gml": lambda path: nx.write_gml(GRAPH, path),
    "net": lambda path: nx.write_pajek(GRAPH, path),
    "adjlist": lambda path: nx.write_adjlist(nx.relabel_nodes(GRAPH, NODES.index), path),
    "dense.npz": lambda path: np.savez(path, roads=MATRIX.to_numpy()),
    "xlsx": MATRIX.to_excel,
    "parquet": TABLE.to_parquet,
    "npy": lambda path: np.save(path, MATRIX.to_numpy()),
    "npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(MATRIX.to_numpy())),
    "csv.gz": lambda path: path.write_bytes(gzip.compress(TABLE.to_csv(index=False).encode())),
    "tsv": lambda path: TABLE.to_csv(path, sep="\t", encoding="utf-16"),
}


@pytest.mark.parametrize("ending", WRITERS)
def test_other_files(ending, tmp_path):
    WRITERS[ending](tmp_path / f"graph.{ending}")
    assert understood(str(tmp_path / f"graph.{ending}")) == [set(PAIRS), set()]


def test_an_undirected_graph_goes_both_ways_and_a_zero_rules_out():
    assert understood(nx.Graph([("Vas", "Pest")]))[0] == {("Vas", "Pest"), ("Pest", "Vas")}
    matrix = np.full((5, 5), np.nan)
    matrix[0, 2], matrix[2, 0] = 1, 0
    for graph in ([("Vas", "Pest", 1), ("Pest", "Vas", 0)], matrix):
        assert understood(graph) == [{("Vas", "Pest")}, {("Pest", "Vas")}]


@pytest.mark.parametrize(
    "text",
    [
        "Vas,Pest,Zala\nPest,Vas\nZala,Vas\nFejér\n",
        "Vas\tpp\tPest\tZala\nPest\tpp\tVas\nZala\tpp\tVas\n",
        'county,neighbours\nVas,"Pest, Zala"\nPest,Vas\nZala,Vas\n',
        "Source,Target,Type,Id,Weight\nVas,Pest,Undirected,0,1\nZala,Vas,Undirected,1,2\n",
    ],
)
def test_a_row_may_hold_several_links(text, tmp_path):
    (tmp_path / "graph.txt").write_bytes(text.encode())
    assert understood(tmp_path / "graph.txt")[0] == {("Vas", "Pest"), ("Vas", "Zala"), ("Pest", "Vas"), ("Zala", "Vas")}


@pytest.mark.parametrize(
    "text",
    [
        "Vas\tGyőr\tActivation\t1234\nGyőr\tPest\tRepression\t77\n",
        "Vas\tactivates\tGyőr\nGyőr\tinhibits\tPest\n",
        "Vas -> Győr\nGyőr -| Pest\n",
        "tf,target,sign\nVas,Győr,+\nGyőr,Pest,-\n",
        "tf,target,sign\nVas,Győr,1\nGyőr,Pest,-1\n",
    ],
)
def test_words_give_signs(text, tmp_path):
    (tmp_path / "graph.txt").write_bytes(text.encode())
    assert read_graph(tmp_path / "graph.txt", NODES, NODES).strengths.tolist() == [1, -1]


def test_numbers_are_names_where_they_can_be_and_else_places():
    assert understood([(1, 6), (6.0, 12)], ("06", "01", "12"))[0] == {("01", "06"), ("06", "12")}
    assert understood([(0, 1), (1, 2)], ("1", "2", "3"))[0] == {("1", "2"), ("2", "3")}
    assert understood([(1, 5)])[0] == {("Vas", "Fejér")}


def test_nodes_that_the_data_lacks_are_named():
    with pytest.warns(nc.NodecastWarning, match="'Wien', which the data lacks, so 1 of its links"):
        assert understood([*PAIRS, ("Wien", "Vas")])[0] == set(PAIRS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"Vas\nPest\n", "one column"),
        (b"a,b\nc,d\nd,e\n", "Use the same names"),
        (b"Vas,Vas\n", "no link between two"),
        (b"Vas,Pest\nZala,\n", "Line 2 .* lacks a source or a target"),
        (b"from,to,weight\nVas,Pest,high\n", "Line 2.*'high' is not a number"),
        (b"0,1,0,0\n" * 4, "4 × 4, and the data has 5 nodes"),
        (b"0,1,0,0,1\n" * 3, "3 × 5, and the data has 5 nodes"),
        ("Vas,Fejér\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_name(content, message, tmp_path):
    (tmp_path / "graph.csv").write_bytes(content)
    with pytest.raises(nc.NodecastError, match=message):
        understood(tmp_path / "graph.csv")


@pytest.mark.parametrize("graph", [3, ["Vas", "Pest"], np.ones((7, 7)), np.ones(5), [], nx.Graph(), "nowhere.csv"])
def test_a_bad_object_is_refused(graph):
    with pytest.raises(nc.NodecastError):
        understood(graph)


@given(st.integers(2, 7), st.integers(0, 99))
def test_a_matrix_and_its_edge_list_agree(count, seed):
    rng, nodes = np.random.default_rng(seed), tuple(map(str, range(count)))
    matrix = (rng.random((count, count)) < 0.4) * (1 - np.eye(count, dtype=int))
    matrix[0, 1] = 1
    expected = [{(str(source), str(target)) for source, target in np.argwhere(matrix)}, set()]
    triples = [(source, target, 1) for source, target in np.argwhere(matrix)]
    for graph in (matrix, pd.DataFrame(matrix), triples, [triple[:2] for triple in triples]):
        assert understood(graph, nodes) == expected
