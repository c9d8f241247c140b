from aoi_core.desk.recipes import Group, Groups, NameGroup
from aoi_rqt.recipe_tools import Learning


def test_a_group_can_be_learned_only_once_the_cell_has_sent_one(qtbot):
    given = []
    qtbot.addWidget(tool := Learning(lambda kind, **fields: given.append(kind(**fields))))
    assert not tool.learn.isEnabled()
    tool.show_groups(Groups(groups=[Group(name="group_1", size=5, crops=[])]))
    tool.name.setText("flake")
    tool.learn.click()
    assert given == [NameGroup(group="group_1", name="flake")]
