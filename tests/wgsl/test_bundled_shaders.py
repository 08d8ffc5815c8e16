from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import RunOptions, Selection
from kconsole._plan.planning import plan_case
from kconsole._wgsl import parse
from kconsole._wgsl.outline import Item
from kconsole._wgsl.scopes import free_names
from kconsole._wgsl.source import split


def test_whole_trees_agree_with_what_the_tokens_tell(registry, engine):
    cases = load_catalog(Selection(), registry).cases
    planned = [plan_case(engine.selector, registry.op(c.op), c, RunOptions()) for c in cases]
    shaders = {
        step.wgsl for p in planned for choice in p.choices if choice.plan for step in choice.plan.steps
    }
    assert len(shaders) > 50
    assert all(parse(shader).entry_points for shader in shaders)
    for span in {span.text: span for shader in shaders for span in split(shader)}.values():
        item = Item(span)
        assert item.outline.uses <= free_names(item.whole()) <= item.outline.uses | item.outline.may_use
