"""A `.pt2` file plans as its module does, and nothing in it is unpickled or run."""

import io
import json
import sys
import zipfile

import pytest

import planner

torch = pytest.importorskip("torch")

MODEL = "model/models/model.json"


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(512, 128)
        self.head = torch.nn.Linear(128, 512, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens, scale):
        return self.head(self.embed(tokens).exp()) * scale


@pytest.fixture(scope="module")
def program():
    return torch.export.export(Tied().half(), (torch.zeros(8, dtype=torch.long), 2))


@pytest.fixture
def saved(program, tmp_path):
    torch.export.save(program, tmp_path / "model.pt2")
    return tmp_path / "model.pt2"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def edit_graph(path, change):
    def edit(members):
        model = json.loads(members[MODEL])
        change(model["graph_module"]["graph"])
        members[MODEL] = json.dumps(model)

    rewrite(path, edit)


def test_the_command_line_plans_a_file_as_its_program(cli, program, saved, monkeypatch):
    (expected,) = planner.plan(planner.from_torch(program)).to_json()["functions"]
    (found,) = json.loads(cli("plan", saved, "--json").out)["functions"]
    assert found["steps"] == expected["steps"]
    assert found["device_layouts"] == expected["device_layouts"]
    assert found["device_layouts"]["embed.weight"] != found["device_layouts"]["head.weight"]
    assert cli("verify", saved).status == 0
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved.read_bytes())))
    assert json.loads(cli("plan", "-", "--json").out)["functions"][0]["steps"] == found["steps"]


def test_a_saved_plan_opens_again(saved, tmp_path):
    plan = planner.plan(planner.load(saved))
    plan.save(tmp_path / "plan.json")
    assert planner.load_plan(tmp_path / "plan.json", planner.load(saved)).emit() == plan.emit()


def test_only_the_json_is_read(saved):
    expected = planner.load(saved).source.text

    def spoil(members):
        members.update({name: b"\x80 no pickle" for name in members if ".json" not in name})

    size = saved.stat().st_size
    assert planner.load(saved, limits=planner.Limits(file_bytes=size // 2)).source.text == expected
    rewrite(saved, spoil)
    assert planner.load(saved).source.text == expected


def test_an_op_that_opens_a_file_is_not_run(saved, tmp_path):
    def open_a_file(graph):
        node = graph["nodes"][0]
        node["target"] = "torch.ops.aten.from_file.default"
        node["inputs"] = [
            {"name": "filename", "arg": {"as_string": str(tmp_path / "made")}, "kind": 1},
            {"name": "shared", "arg": {"as_bool": True}, "kind": 1},
            {"name": "size", "arg": {"as_int": 1024}, "kind": 1},
        ]

    edit_graph(saved, open_a_file)
    with pytest.raises(planner.NotCheckedError, match="from_file"):
        planner.verify(planner.plan(planner.load(saved)))
    assert not (tmp_path / "made").exists()


def symbolic(graph):
    graph["tensor_values"]["tokens"]["sizes"][0] = {"as_expr": {"expr_str": "1/0", "hint": None}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (symbolic, "tokens: a size or number here is only known at run time"),
        (lambda graph: graph.pop("nodes"), "is damaged"),
        (lambda graph: graph["nodes"].reverse(), "is damaged"),
        (lambda graph: graph["nodes"][1].update(inputs=[]), "is damaged"),
        (lambda graph: graph["nodes"][1].update(target="torch.ops.aten.exq.default"), "has no op"),
        (
            lambda graph: graph["tensor_values"]["exp"]["sizes"].reverse(),
            "exp does not have the shape",
        ),
    ],
)
def test_a_bad_graph_is_refused(saved, change, message):
    edit_graph(saved, change)
    with pytest.raises(planner.InputError, match=message):
        planner.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.pop(MODEL), "holds no exported program"),
        (lambda members: members.update({"model/models/b.json": "{}"}), "holds 2 programs"),
        (lambda members: members.update({MODEL: "{}"}), "not in version 8"),
        (lambda members: members.update({MODEL: members[MODEL][:99]}), "not valid JSON"),
        (lambda members: members.update({MODEL: " " * (1 << 21)}), "limit on file bytes"),
    ],
)
def test_a_bad_archive_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(planner.InputError, match=message):
        planner.load(saved, limits=planner.Limits(file_bytes=1 << 20))


def test_a_truncated_file_is_refused(saved):
    with pytest.raises(planner.InputError, match="truncated"):
        planner.loads(saved.read_bytes()[:-200])


def test_without_torch_the_error_says_how_to_install_it(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(planner.InputError, match=r"(?s)model\.pt2 needs PyTorch.*pip install"):
        planner.load(saved)
